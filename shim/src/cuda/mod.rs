pub struct Outer;
pub fn read_devices() {}
