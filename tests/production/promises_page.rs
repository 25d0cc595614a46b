//! `docs/promises.md` names the test behind each claim.

use std::path::Path;

#[test]
fn every_test_that_the_page_names_exists() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let page = std::fs::read_to_string(docs.join("promises.md")).unwrap();
    let link = regex_lite::Regex::new(r"\[`(\w+)`\]\((\S+\.rs)\)").unwrap();
    assert!(link.is_match(&page));
    for (_, [test, file]) in link.captures_iter(&page).map(|found| found.extract()) {
        let source = std::fs::read_to_string(docs.join(file)).unwrap();
        assert!(
            source.contains(&format!("fn {test}(")),
            "{file} has no {test}"
        );
    }
}
