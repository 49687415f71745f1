//! An image that was put away to save memory comes back whole.

use std::path::Path;

use gpuleak_analyzer::gather::{Image, gather};
use gpuleak_analyzer::read::read_trace;
use gpuleak_analyzer::stacks::Stacks;
use gpuleak_analyzer::symbolize::{Options, Symbolizer};

fn contents(image: &Image) -> Vec<String> {
    let sources = image.sources.iter().enumerate();
    let owners = |index| [&image.owners.at_exit, &image.owners.on_request].map(|all| all.get(&index));
    sources.map(|(index, source)| format!("{source:?} {:?}", owners(index))).collect()
}

#[test]
fn sources_and_owners_come_back_from_the_shelf() {
    let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/version-1.gpuleak"));
    let trace = read_trace(path).unwrap();
    let mut image = gather(path.into(), &trace, &mut Stacks::default(), &Symbolizer::new(Options::default()));
    let before = contents(&image);
    assert!(before.len() > 2 && before.iter().any(|source| source.contains("Global")), "{before:?}");
    image.shelve();
    assert_eq!(image.consult(contents), before);
    assert!(image.sources.is_empty() && image.owners.at_exit.is_empty());
    image.unshelve();
    assert_eq!(contents(&image), before);
}
