//! A server's append-only files.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::support::*;

pub const AS_COMMANDS: &str = "aof-use-rdb-preamble no";

pub fn with_aof(options: Options) -> Options {
    options.config("appendonly yes\nappendfsync no\nauto-aof-rewrite-percentage 0")
}

/// By their paths in the server's folder, which sorts a base before what follows it.
pub fn files(server: &Server) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(server.dir().join("appendonlydir")).unwrap();
    let read = |path: PathBuf| {
        // The files of before a rewrite are deleted in the background.
        let contents = fs::read(&path).ok()?;
        Some((path.strip_prefix(server.dir()).unwrap().into(), contents))
    };
    paths
        .filter_map(|file| read(file.unwrap().path()))
        .collect()
}

/// The files that are commands, laid end to end.
pub fn stream(server: &Server) -> Vec<u8> {
    let mut files = files(server);
    files.retain(|path, _| path.extension().is_some_and(|it| it == "aof"));
    files.into_values().flatten().collect()
}

pub fn calls(mut stream: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let mut parser = redis::Parser::new();
    std::iter::from_fn(|| Some(Reply(parser.parse_value(&mut stream).ok()?).parse())).collect()
}

/// One call of each command, by its name in lower case.
pub fn latest_calls(server: &Server) -> BTreeMap<String, Vec<Vec<u8>>> {
    let named = |call: Vec<Vec<u8>>| (String::from_utf8_lossy(&call[0]).to_lowercase(), call);
    calls(&stream(server)).into_iter().map(named).collect()
}
