use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub use cacheguard_harness::{Client, Cluster, Server, eventually};
use tempfile::TempDir;

pub const GUARD: &str = "guard p:* FILTER ids ID uint VERIFY 0";

pub fn guarded(guards: &str) -> (Server, Client) {
    let server = Server::with().module_args(guards).start();
    let client = server.client();
    (server, client)
}

pub fn numbers(ids: Range<u64>) -> String {
    ids.map(|id| format!("{id}\n")).collect()
}

/// The tool, with `line` split at its spaces.
pub fn tool(url: &str, line: &str) -> Tool {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cacheguard"));
    command.env_clear().env("CACHEGUARD_REDIS", url);
    command.args(line.split_whitespace());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Tool(command)
}

pub struct Tool(pub Command);

impl Tool {
    pub fn arg(mut self, argument: impl AsRef<std::ffi::OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn spawn(mut self) -> Running {
        Running(self.0.spawn().unwrap())
    }

    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    pub fn with_file(self, name: &str, contents: impl AsRef<[u8]>) -> Outcome {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, contents).unwrap();
        self.arg(path).run()
    }

    pub fn with_ids(self, ids: Range<u64>) -> Outcome {
        self.with_file("ids.txt", numbers(ids))
    }
}

pub struct Running(pub Child);

impl Running {
    pub fn feed(&mut self, text: &str) -> &mut Self {
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        self
    }

    pub fn finish(self) -> Outcome {
        let output = self.0.wait_with_output().unwrap();
        Outcome {
            code: output.status.code(),
            printed: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }
}

#[derive(Debug)]
#[must_use]
pub struct Outcome {
    pub code: Option<i32>,
    pub printed: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.printed);
        self.printed
    }

    #[track_caller]
    pub fn fails_with(self, part: &str) -> String {
        assert!(
            self.code == Some(1) && self.printed.contains(part),
            "{self:?}"
        );
        self.printed
    }
}

pub fn state(client: &mut Client, filter: &str) -> cacheguard_harness::Fields {
    client.run(("CACHE.BFSTATE", filter)).fields()
}

pub fn await_build(client: &mut Client, filter: &str) {
    eventually("the build has begun", || {
        let reply = client.run(("CACHE.BFSTATE", filter));
        !reply.is_error() && reply.fields().int("rebuilding") == 1
    });
}

/// How many of the keys their guard's filter rejects. Each must be judged on just one of the nodes.
#[track_caller]
pub fn rejected<'a>(
    nodes: impl IntoIterator<Item = &'a Server>,
    keys: impl IntoIterator<Item: AsRef<[u8]>>,
) -> usize {
    let keys: Vec<_> = keys.into_iter().collect();
    let explain = || keys.iter().map(|key| ("CACHE.EXPLAIN", key.as_ref()));
    let replies = nodes
        .into_iter()
        .flat_map(|node| node.client().pipeline(explain()));
    let verdicts: Vec<_> = replies
        .filter(|reply| !reply.is_error())
        .map(|reply| reply.fields().text("filter_says"))
        .collect();
    assert_eq!(verdicts.len(), keys.len());
    verdicts.iter().filter(|says| *says == "no").count()
}

pub fn keys(ids: Range<u64>) -> impl Iterator<Item = String> {
    ids.map(|id| format!("p:{id}"))
}

/// An authority, and a certificate from it for 127.0.0.1 that serves servers and clients alike.
pub struct Certificates {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    pub fn make_in(folder: &Path) -> Self {
        let request = |arguments: &str| {
            let output = Command::new("openssl")
                .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
                .args(arguments.split_whitespace())
                .current_dir(folder)
                .output()
                .expect("openssl is installed");
            assert!(output.status.success(), "{output:?}");
        };
        request("-subj /CN=authority -keyout authority.key -out authority.pem");
        request(
            "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA authority.pem -CAkey authority.key
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        Self {
            authority: folder.join("authority.pem"),
            certificate: folder.join("leaf.pem"),
            key: folder.join("leaf.key"),
        }
    }
}
