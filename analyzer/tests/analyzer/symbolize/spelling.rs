//! How symbols are spelled.

use gpuleak_analyzer::symbolize::demangle;

#[test]
fn symbols_are_shown_qualified_and_bare() {
    for (symbol, name) in [
        (
            "_ZN6paddle6memory6detail14BuddyAllocator10RefillPoolEm",
            "paddle::memory::detail::BuddyAllocator::RefillPool",
        ),
        ("_Znwm@@GLIBCXX_3.4", "operator new"),
        ("_Znam", "operator new[]"),
        ("_ZN6EngineD2Ev", "Engine::~Engine"),
        ("_ZNK6EngineclEi", "Engine::operator()"),
        ("_ZN6Engine4nameB5cxx11Ev", "Engine::name"),
        ("_ZN6Engine4loadEi.isra.0.part.3.cold", "Engine::load"),
        ("PyInit_engine.org.0", "PyInit_engine"),
        ("_ZThn16_N6Engine4loadEi", "Engine::load"),
        ("_ZTv0_n24_N6EngineD1Ev", "Engine::~Engine"),
        ("_Z5applyIPFviEEiT_", "apply<void (*)(int)>"),
        ("_ZZZ4mainENKUliE0_clEiENKUlvE_clEv", "main::{lambda}::operator()::{lambda}::operator()"),
        (
            "_ZSt11make_sharedI7SessionJiEESt10shared_ptrINSt9enable_ifIXntsrSt8is_arrayIT_E5valueES4_E4typeEEDpOT0_",
            "std::make_shared<Session, int>",
        ),
        ("_ZZ3runIiEvT_ENKUlvE_clEv", "run<int>::{lambda}::operator()"),
        ("_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.123", "core::ptr::drop_in_place"),
        ("_RNvCs1234_5store4fill", "store::fill"),
        ("grow.constprop.0", "grow"),
        ("__GI__dl_allocate_tls", "_dl_allocate_tls"),
        ("runtime.mallocgc", "runtime.mallocgc"),
        ("f", "f"),
        ("_ZN6Engine", "_ZN6Engine"),
        ("_Reset", "_Reset"),
    ] {
        assert_eq!(demangle(symbol), name);
    }
}

#[test]
fn a_name_of_exponential_length_stays_mangled() {
    let doubling =
        |level| format!("S0_IS{0}_S{0}_E", char::from_digit(level, 36).unwrap().to_ascii_uppercase());
    let symbol = |levels| format!("_Z1fI1PIiiE{}Evv", String::from_iter((1..levels).map(doubling)));
    assert_eq!(demangle(&symbol(2)), "f<P<int, int>, P<P<int, int>, P<int, int> > >");
    assert_eq!(demangle(&symbol(36)), symbol(36));
}

#[test]
fn a_name_nested_without_end_stays_mangled() {
    for (open, close) in [("P", ""), ("1AI", "E"), ("PFv", "E")] {
        let symbol = format!("_Z1fI{}i{}Evv", open.repeat(5000), close.repeat(5000));
        assert_eq!(demangle(&symbol), symbol);
    }
}
