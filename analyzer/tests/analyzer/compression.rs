//! An image that was compressed to save memory comes back whole.

use std::path::Path;

use gpuleak_analyzer::facts::image::{Image, Survey, gather};
use gpuleak_analyzer::read::read_trace;
use gpuleak_analyzer::symbolize::stacks::Stacks;
use gpuleak_analyzer::symbolize::{Options, Symbolizer};

fn contents(image: &Image) -> Vec<String> {
    let sources = image.sources.iter().enumerate();
    let referrers = |index| [&image.referrers.at_exit, &image.referrers.on_request].map(|all| all.get(index));
    sources.map(|(index, source)| format!("{source:?} {:?}", referrers(index))).collect()
}

#[test]
fn sources_and_referrers_survive_compression() {
    let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/version-1.gpuleak"));
    let trace = read_trace(path).unwrap();
    let mut image = gather(
        path.into(),
        &trace,
        Survey::of(&trace),
        &mut Stacks::default(),
        &Symbolizer::new(Options::default()),
    );
    let before = contents(&image);
    assert!(before.len() > 2 && before.iter().any(|source| source.contains("Global")), "{before:?}");
    image.compress();
    assert_eq!(image.with_sources(contents), before);
    assert!(
        image.sources.is_empty()
            && (0..before.len()).all(|index| image.referrers.at_exit.get(index).is_none())
    );
    image.decompress();
    assert_eq!(contents(&image), before);
}
