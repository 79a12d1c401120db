//! The user's uncommitted code could make a check pass or fail, and is not ours to move. So checks
//! run in a copy without it.

use codeauto_core::internal::text::one_line;

use super::pool::Worker;
use super::recover::Recovery;
use super::{RunContext, readiness};
use crate::checkout::{Checkout, Transaction};
use crate::error::{Error, Result};

/// Runs `checks` in a copy of the head. `None` if verify does not work there.
pub(super) async fn run<T>(
    cx: &RunContext,
    checkout: &Checkout,
    checks: impl AsyncFnOnce(&mut Transaction<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let is_red = checkout.state().progress.baseline.as_ref().is_some_and(|verify| verify.is_red);
    if cx.config.parallel > 1 || is_red {
        return Ok(None);
    }
    let mut worker = Worker::new(cx, checkout, 1)?;
    let checked = async {
        readiness::try_worker(cx, &mut worker).await?;
        let mut transaction = worker.checkout.begin()?;
        let checked = checks(&mut transaction).await;
        transaction.close()?;
        checked
    };
    let checked = checked.await;
    Recovery::of(cx, checkout).remove_workers()?;
    match checked {
        Ok(result) => Ok(Some(result)),
        Err(Error::Halted) => Err(Error::Halted),
        Err(error) => {
            let cause = one_line(&error.to_string(), 200);
            cx.reporter.warn(format!(
                "You have changed code here, and no copy without it could be checked: {cause}"
            ));
            Ok(None)
        }
    }
}

/// Runs `checks` on the head: in a copy if the user has changed code, and otherwise in place.
pub(super) async fn check_head<T>(
    cx: &RunContext,
    checkout: &Checkout,
    checks: impl AsyncFn(&mut Transaction<'_>) -> Result<T>,
) -> Result<T> {
    let mut transaction = checkout.begin()?;
    let mut in_copy = None;
    if !transaction.users_code().is_empty() {
        in_copy = run(cx, checkout, &checks).await?;
    }
    let result = match in_copy {
        Some(result) => result,
        None => checks(&mut transaction).await?,
    };
    transaction.close()?;
    Ok(result)
}
