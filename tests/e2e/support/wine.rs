//! Where Wine differs from Windows. A test that needs what Wine lacks returns at once there.

use super::MCPREEL;

/// Tests that were built on Unix for Windows have Unix's paths, with no drive.
pub(crate) const IS_WINE: bool = cfg!(windows) && MCPREEL.as_bytes()[0] == b'/';

/// `File::unlock` unlocks twice, and expects `ERROR_NOT_LOCKED` the second time. Wine gives
/// `ERROR_LOCK_VIOLATION`, so each write to an audit file fails.
pub(crate) const CAN_AUDIT: bool = !IS_WINE;

/// Wine refuses to rename a file over one that is open. Windows has allowed that since version 10.
pub(crate) const CAN_REPLACE_OPEN_FILES: bool = !IS_WINE;
