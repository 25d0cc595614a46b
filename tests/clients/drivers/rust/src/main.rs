//! Serves the protocol in `tests/clients/driver.py` with the Rust recipe.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{env, thread};

use cacheguard_recipe::{Cache, Error, Rows};
use redis::cluster::ClusterClient;
use redis::{Client, ConnectionLike, RedisResult, TypedCommands};

struct LoadFailed;

fn main() -> io::Result<()> {
    let args: Vec<String> = env::args().collect();
    let (cluster, url) = (
        args[2] == "cluster",
        format!("redis://127.0.0.1:{}", args[3]),
    );
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    for socket in listener.incoming() {
        let (socket, url) = (socket?, url.clone());
        thread::spawn(move || {
            let request = receive(&socket);
            let patience = Duration::from_millis(request[1].parse().unwrap());
            let result = if cluster {
                let client = ClusterClient::builder([url])
                    .retries(1)
                    .response_timeout(patience + Duration::from_secs(1))
                    .build()
                    .unwrap();
                let other = client.clone();
                let cache = Cache::with_connector(patience, move || client.get_connection());
                run(cache, || other.get_connection(), &request, &socket)
            } else {
                let client = Client::open(url).unwrap();
                run(
                    Cache::new(client.clone(), patience),
                    || client.get_connection(),
                    &request,
                    &socket,
                )
            };
            match result {
                Ok(fields) => send(&socket, "ok", &fields),
                Err(Error::Load(LoadFailed)) => send(&socket, "failed", &[""; 0]),
                Err(Error::Deadline) => send(&socket, "deadline", &[""; 0]),
                Err(Error::Redis(error)) => send(&socket, "error", &[format!("{error:?}")]),
            }
        });
    }
    Ok(())
}

fn run<C: ConnectionLike>(
    mut cache: Cache<C>,
    connect: impl FnOnce() -> RedisResult<C>,
    request: &[String],
    socket: &TcpStream,
) -> Result<Vec<String>, Error<LoadFailed>> {
    let keys: Vec<&str> = request[2..].iter().map(String::as_str).collect();
    let rows = match request[0].as_str() {
        "bloom" => {
            return connect()
                .and_then(|redis| bloom(redis, keys[0], keys[1]))
                .map_err(Error::Redis);
        }
        "invalidate" => cache
            .invalidate(keys[0])
            .map(|()| Rows::new())
            .map_err(Error::Redis)?,
        "get" => {
            let row = cache.get_or_load(keys[0], || Ok(load(socket, &keys)?.remove(keys[0])))?;
            Rows::from_iter(row.map(|row| (keys[0].to_owned(), row)))
        }
        _ => cache.get_many_or_load(&keys, |keys| load(socket, keys))?,
    };
    Ok(rows
        .into_iter()
        .flat_map(|(key, row)| [key, String::from_utf8(row).unwrap()])
        .collect())
}

fn bloom(mut redis: impl ConnectionLike, key: &str, copy: &str) -> RedisResult<Vec<String>> {
    redis.bf_reserve(key, 0.000001, 1000)?;
    let mut seen = vec![redis.bf_add(key, "a")?];
    seen.extend(redis.bf_madd(key, &["a", "b"])?);
    seen.extend(redis.bf_insert(key, "c")?);
    let mut chunk = redis.bf_scandump(key, 0)?;
    while let cursor @ 1.. = chunk.iterator {
        redis.bf_loadchunk(copy, chunk)?;
        chunk = redis.bf_scandump(key, cursor)?;
    }
    seen.push(redis.bf_exists(copy, "c")?);
    seen.extend(redis.bf_mexists(copy, &["b", "z"])?);
    let sizes = [
        redis.bf_card(key)?,
        *redis.bf_info(key)?["Capacity"] as usize,
    ];
    Ok(seen
        .into_iter()
        .map(usize::from)
        .chain(sizes)
        .map(|number| number.to_string())
        .collect())
}

fn load(socket: &TcpStream, keys: &[&str]) -> Result<Rows, LoadFailed> {
    send(socket, "load", keys);
    match receive(socket).split_first() {
        Some((verb, pairs)) if verb == "rows" => Ok(pairs
            .chunks(2)
            .map(|pair| (pair[0].clone(), pair[1].clone().into_bytes()))
            .collect()),
        _ => Err(LoadFailed),
    }
}

fn send(mut socket: &TcpStream, verb: &str, fields: &[impl AsRef<str>]) {
    let line = fields
        .iter()
        .fold(verb.to_owned(), |line, field| line + "\t" + field.as_ref());
    socket.write_all((line + "\n").as_bytes()).unwrap();
}

/// The two sides take turns, so no buffered line is lost with the reader.
fn receive(socket: &TcpStream) -> Vec<String> {
    let line = BufReader::new(socket).lines().next().and_then(Result::ok);
    line.unwrap_or_default()
        .split('\t')
        .map(str::to_owned)
        .collect()
}
