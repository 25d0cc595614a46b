//! Long batches and long scripts.

use crate::support::*;

#[test]
fn a_batch_answers_as_single_calls_do_in_each_protocol() {
    let server = Server::start();
    let bits = (0..=u8::MAX).flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
    let ids: Vec<_> = bits.map(|yes| if yes { "in" } else { "out" }).collect();
    server
        .client()
        .all(&["BF.RESERVE f 1e-15 10", "BF.ADD f in"]);
    for mut client in [server.client(), server.client3()] {
        let singles = client.pipeline(ids.iter().map(|id| ("BF.EXISTS f", id)));
        assert_ne!(singles[0], singles[8]);
        for start in (0..140).map(|length| ids.len() - 1 - length).chain([0]) {
            let batch = client.run(("BF.MEXISTS f", &ids[start..])).array();
            assert_eq!(batch, singles[start..], "from {start}");
        }
    }
}

#[test]
fn a_script_gets_a_batch_in_the_protocol_that_it_chose() {
    let server = Server::start();
    let script = "
        redis.setresp(tonumber(ARGV[1]))
        local answers = redis.call('BF.MADD', ARGV[2], 1, 1, 2, 3, 3, 3, 4, 5, 5, 6)
        for at, answer in ipairs(answers) do answers[at] = tostring(answer) end
        return table.concat(answers, ' ')";
    for (mut client, key) in [(server.client(), "a"), (server.client3(), "b")] {
        let mut run = |protocol: u8| {
            let filter = format!("{key}{protocol}");
            client.run(("BF.RESERVE", &filter, 1e-15, 10)).ok();
            client.run(("EVAL", script, 0, protocol, filter)).text()
        };
        let numbers = run(2);
        assert_eq!(numbers, "1 0 1 1 0 0 1 1 0 1");
        assert_eq!(run(3), numbers.replace('1', "true").replace('0', "false"));
    }
}

#[test]
fn a_batch_that_runs_out_of_room_ends_with_its_error() {
    let server = Server::start();
    for (key, mut client) in [("a", server.client()), ("b", server.client3())] {
        client.all(&[&format!("BF.RESERVE {key} 1e-15 75 NONSCALING")]);
        let ids: Vec<_> = (0..100).collect();
        let answers = client.run(("BF.MADD", key, ids)).array();
        assert_eq!(answers.len(), 76);
        assert!(answers[..75].iter().all(|new| new.parse::<bool>()));
        assert!(answers[75].error().contains("full"));
        client.all(&["PING"]);
    }
}

#[test]
fn a_long_script_reaches_the_replica_whole() {
    let server = patient().module_args("guard k:* FILTER taught").start();
    let replica = server.replica();
    let script = "
        for id = 1, 70000 do
            local key = 'k:' .. id
            redis.call('CACHE.SET', key, redis.call('CACHE.GETORLOCK', key)[3], id)
            redis.call('BF.ADD', 'added', id)
        end
        return redis.call('DBSIZE')";
    let mut client = server.client();
    client.all(&["BF.RESERVE taught 0.0001 70000"]);
    assert_eq!(client.run(("EVAL", script, 0)).int(), 70_002);
    replica.sync_with(&server);
    let digest = |server: &Server| server.client().run("DEBUG DIGEST");
    assert_eq!(digest(&replica), digest(&server));
}
