//! Rust's test runner can skip a test only if it knows at compile time. So `build.rs` asks the
//! server what it can do, and the tests are compiled again when another server is named.

use proc_macro::TokenStream;

const FEATURES: &[(&str, bool)] = include!(concat!(env!("OUT_DIR"), "/features.rs"));

/// `#[needs(active_defrag)]`, above `#[test]`, reports the test as ignored on a server that lacks
/// this feature. `build.rs` lists the features.
#[proc_macro_attribute]
pub fn needs(feature: TokenStream, test: TokenStream) -> TokenStream {
    let feature = feature.to_string();
    let Some(&(_, is_there)) = FEATURES.iter().find(|(name, _)| *name == feature) else {
        panic!("tests/needs/build.rs has no feature named {feature}");
    };
    if is_there {
        return test;
    }
    let ignore = format!(r#"#[ignore = "needs {feature}"]"#);
    let mut ignored: TokenStream = ignore.parse().expect("an attribute");
    ignored.extend(test);
    ignored
}
