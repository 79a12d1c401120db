//! `codeauto gc`.

use std::time::Duration;

use codeauto_core::internal::collect_garbage;
use codeauto_core::internal::host::Host;

use crate::console;
use crate::failure::{Exit, Failure};

pub fn run(host: &Host, older_than_days: Option<u16>) -> Result<Exit, Failure> {
    let unused = older_than_days.map(|days| Duration::from_hours(u64::from(days) * 24));
    console::say(&collect_garbage(host, unused)?)?;
    Ok(Exit::Done)
}
