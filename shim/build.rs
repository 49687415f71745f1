fn main() {
    // The standard library's panic machinery is the only code here with dynamic TLS, whose lookup
    // can call malloc. Binding that lookup to a trap keeps it out of the library for good.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=__tls_get_addr");
    // The shim's own calls and addresses must not resolve to an interposer's, nor be bound lazily.
    // Plain `-Bsymbolic` would also put the shim first in its own `dlsym` searches.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions,-z,now,-z,nodelete");
}
