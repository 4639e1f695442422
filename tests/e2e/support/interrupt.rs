//! Asks one process to stop, as a user at its terminal would.

use std::process::Child;

#[cfg(unix)]
pub(super) fn interrupt(child: &Child) {
    use rustix::process::{Pid, Signal, kill_process};
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
}

/// Delivers Ctrl-Break as a console does: by a new thread in the process, which runs `CtrlRoutine`.
/// `GenerateConsoleCtrlEvent` would need a console, which CI may lack, and would reach a whole group.
#[cfg(windows)]
#[expect(unsafe_code, reason = "the standard library cannot do this")]
pub(super) fn interrupt(child: &Child) {
    use std::{
        ffi::{c_char, c_void},
        os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle},
    };

    unsafe extern "system" {
        fn GetModuleHandleA(name: *const c_char) -> RawHandle;
        fn GetProcAddress(module: RawHandle, name: *const c_char) -> *const c_void;
        fn CreateRemoteThread(
            process: RawHandle,
            attributes: *const c_void,
            stack_size: usize,
            routine: *const c_void,
            parameter: usize,
            flags: u32,
            id: *mut u32,
        ) -> RawHandle;
    }
    const CTRL_BREAK_EVENT: usize = 1;

    // SAFETY: the names end in a zero, and the child's handle is open. A system library has the same
    // address in every process, so the routine is found there too. The thread's handle is ours to close.
    unsafe {
        let routine = GetProcAddress(GetModuleHandleA(c"kernelbase".as_ptr()), c"CtrlRoutine".as_ptr());
        assert!(!routine.is_null(), "this Windows has no CtrlRoutine");
        let (process, attributes, id) = (child.as_raw_handle(), std::ptr::null(), std::ptr::null_mut());
        let thread = CreateRemoteThread(process, attributes, 0, routine, CTRL_BREAK_EVENT, 0, id);
        assert!(!thread.is_null(), "cannot interrupt the process: {}", std::io::Error::last_os_error());
        drop(OwnedHandle::from_raw_handle(thread));
    }
}
