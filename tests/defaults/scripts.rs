//! Tokens survive Lua.

use crate::cache_support::*;

#[test]
fn a_token_keeps_its_digits_through_tostring_and_cjson() {
    let (_server, mut client) = start(&[]);
    for carried in ["tostring(token)", "cjson.encode(token)", "token .. ''"] {
        let script = format!(
            "local token = redis.call('CACHE.GETORLOCK', KEYS[1])[3]
             return {{token, redis.call('CACHE.SET', KEYS[1], {carried}, 'v')}}"
        );
        let [token, stored]: [i64; 2] = client.run(("EVAL", script, 1, carried)).parse();
        // Lua prints 14 digits.
        assert!(token < 10_i64.pow(14) && stored == 1, "{carried}: {token}");
    }
}

/// Tokens that followed the clock would outgrow those digits one day.
#[test]
fn tokens_do_not_follow_the_clock() {
    let (_server, mut client) = start(&[]);
    let first = client.lock("a");
    outlast(50);
    assert!((1..10).contains(&(client.lock("b") - first)));
}

/// Under RESP3 the reply's nil ends a Lua table, so the manual says to switch back for the call.
#[test]
fn a_resp3_script_returns_the_whole_reply_as_the_manual_shows() {
    let (server, _) = start(&[]);
    let script = "
        redis.setresp(3)
        redis.setresp(2)
        return redis.call('CACHE.GETORLOCK', KEYS[1])";
    for (key, mut client) in [("a", server.client()), ("b", server.client3())] {
        let token = client.run(("EVAL", script, 1, key)).triple().lock();
        assert!(client.fill(key, token, "v"));
    }
}
