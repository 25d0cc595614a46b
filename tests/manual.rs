//! Types every `redis` block of the manual into the real `redis-cli`, on a fresh server.
//!
//! In such a block, a line that starts with `> ` is a command, and the lines after it are its
//! reply. Tokens, build ids, delays and countdowns may differ; where a later command repeats
//! the manual's token or build id, it gets the real one.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use cacheguard_harness::{PATIENCE, Server, cli_path};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex_lite::{Captures, Regex};

/// `redis-cli` itself answers this line, so it marks the end of a reply even inside `MULTI`.
const UNBALANCED_QUOTE: (&str, &str) = ("\"", "Invalid argument(s)");

struct Cli {
    process: Child,
    output: Receiver<String>,
}

impl Cli {
    fn connect(server: &Server) -> Self {
        let mut process = Command::new(cli_path())
            .args(["--no-raw", "-h", "127.0.0.1", "-p"])
            .arg(server.port().to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("redis-cli stands next to the server");
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let (sender, output) = channel();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|it| sender.send(it))
        });
        Self { process, output }
    }

    fn run(&mut self, command: &str) -> String {
        let input = self.process.stdin.as_mut().unwrap();
        writeln!(input, "{command}\n{}", UNBALANCED_QUOTE.0).unwrap();
        let next = || match self.output.recv_timeout(PATIENCE) {
            Ok(line) => (line != UNBALANCED_QUOTE.1).then(|| line + "\n"),
            Err(error) => panic!("no reply to {command}: {error}"),
        };
        std::iter::from_fn(next).collect()
    }
}

impl Drop for Cli {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Finds what differs from run to run. Each pattern captures the text before a number, then it.
struct Varying {
    handles: Regex,
    times: Regex,
    whole_reply: Regex,
    slow_reply_note: Regex,
}

impl Varying {
    fn new() -> Self {
        let regex = |pattern| Regex::new(pattern).unwrap();
        Self {
            handles: regex(r#"(1\) "(?:lock|refresh)"\n.*\n *3\) \(integer\) )(\d+)"#),
            times: regex(concat!(
                r#"(1\) "(?:wait|limited)"\n.*\n *3\) \(integer\) "#,
                r#"|_ms(?:_p\d+)?(?:"?\s+(?:\d+\)|=>) \(integer\) |[:=]))(\d+)"#
            )),
            whole_reply: regex(r"^(\(integer\) )(\d+)$"),
            slow_reply_note: regex(r"^\(\d+\.\d+s\)$"),
        }
    }

    /// The reply without its varying numbers, and the tokens or build id among them.
    fn mask(&self, command: &str, reply: &str) -> (String, Vec<String>) {
        let lines = reply.lines().map(str::trim_end);
        let lines = lines.filter(|line| !line.is_empty() && !self.slow_reply_note.is_match(line));
        let reply = lines.collect::<Vec<_>>().join("\n");
        let name = command.split(' ').next().unwrap().to_uppercase();
        let (handles, times) = match name.as_str() {
            "BF.REBUILD" | "CACHE.BFREBUILD" => (&self.whole_reply, &self.times),
            "TTL" | "PTTL" => (&self.handles, &self.whole_reply),
            _ => (&self.handles, &self.times),
        };
        let found = handles.captures_iter(&reply).map(|it| it[2].into());
        let hide = |found: &Captures| format!("{}...", &found[1]);
        let masked = handles.replace_all(&reply, hide);
        (times.replace_all(&masked, hide).into(), found.collect())
    }
}

fn run_block(block: &str) -> Result<(), String> {
    let lines: Vec<_> = block.lines().map(str::trim_end).collect();
    let server = Server::start();
    let (mut cli, varying) = (Cli::connect(&server), Varying::new());
    let mut real_handles = HashMap::<String, String>::new();
    for exchange in lines.chunk_by(|_, next| !next.starts_with("> ")) {
        let Some(command) = exchange[0].strip_prefix("> ") else {
            return Err(format!("not a command: {}", exchange[0]));
        };
        let real = |word| real_handles.get(word).map_or(word, String::as_str);
        let typed = command.split(' ').map(real).collect::<Vec<_>>().join(" ");
        let (shown, shown_handles) = varying.mask(command, &exchange[1..].join("\n"));
        let (printed, handles) = varying.mask(command, &cli.run(&typed));
        if shown != printed {
            return Err(format!(
                "> {command}\nshows\n{shown}\nbut prints\n{printed}"
            ));
        }
        real_handles.extend(shown_handles.into_iter().zip(handles));
    }
    Ok(())
}

/// Gives the number of blocks run, and what is wrong, by line.
fn check_page(page: &str) -> (usize, Vec<String>) {
    let line_of = |offset| page[..offset].matches('\n').count() + 1;
    let (mut blocks, mut faults) = (Vec::new(), Vec::new());
    let mut events = Parser::new(page).into_offset_iter();
    while let Some((event, span)) = events.next() {
        if event != Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced("redis".into()))) {
            continue;
        }
        let text = events.by_ref().map_while(|(event, _)| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        if let Err(fault) = run_block(&text.collect::<String>()) {
            faults.push(format!("{}: {fault}", line_of(span.start)));
        }
        blocks.push(span);
    }
    let example = r"(?m)^ *(?:redis|[\d.]+:\d+)?> +(?:[A-Z]{3,}\b|(?i:cache|bf)\.\w).*";
    for found in Regex::new(example).unwrap().find_iter(page) {
        if !blocks.iter().any(|span| span.contains(&found.start())) {
            let (line, text) = (line_of(found.start()), found.as_str());
            faults.push(format!("{line}: outside a `redis` block: {text}"));
        }
    }
    (blocks.len(), faults)
}

fn pages(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_page = |name: &str| name.starts_with(prefix) && name.ends_with(".md");
    let pages = files.filter(|file| is_page(&file.file_name().to_string_lossy()));
    pages.map(|file| file.path()).collect()
}

#[test]
fn every_example_in_the_manual_gives_the_replies_that_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut blocks, mut report) = (0, Vec::new());
    for page in [pages(root, "README"), pages(&root.join("docs"), "")].concat() {
        let (ran, faults) = check_page(&fs::read_to_string(&page).unwrap());
        blocks += ran;
        report.extend(faults.iter().map(|it| format!("{}:{it}", page.display())));
    }
    assert!(report.is_empty(), "\n{}", report.join("\n\n"));
    assert!(blocks > 0, "the manual has no examples");
}

const SAMPLE: &str = r#"
```redis
> CACHE.GETORLOCK k
1) "lock"
2) (nil)
3) (integer) 81604378624
> CACHE.GETORLOCK k
1) "wait"
2) (nil)
3) (integer) 99999

> MULTI
OK
> CACHE.SET k 81604378624 "green tea"
QUEUED
> EXEC
1) (integer) 1
> PTTL k
(integer) 7
```
"#;

#[test]
fn a_token_is_carried_into_later_commands_and_times_may_differ() {
    assert_eq!(check_page(SAMPLE), (1, vec![]));
}

#[test]
fn a_wrong_reply_or_an_untested_example_is_caught() {
    for (right, wrong, fault) in [
        ("(integer) 1\n", "(integer) 0\n", "2: > EXEC"),
        ("k 81604378624", "k 81604378625", "2: > EXEC"),
        ("\"wait\"", "\"limited\"", "2: > CACHE.GETORLOCK k"),
        ("```redis", "```text", "3: outside a `redis` block"),
    ] {
        let (_, faults) = check_page(&SAMPLE.replace(right, wrong));
        assert!(faults[0].starts_with(fault), "{faults:?}");
    }
}
