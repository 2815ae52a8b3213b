//! The main loop of `ltod worker`.

use std::{
    ffi::{CStr, c_char},
    fs, hint, io,
    path::Path,
    process::ExitCode,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use llvm_sys::{error_handling, target};
use ltod_jobs::{
    CompileJob, Compiled, MODULE_FOLDER, OptimizeJob, Optimized, Reply, Request, frame,
};

use crate::{
    convert, ffi,
    sink::Sink,
    streams::{Capture, send},
};

/// LLVM recurses over types and expressions, whose depth is the user's choice.
const STACK_BYTES: usize = 256 << 20;

/// A whole link waits for so much bitcode, while other cores are idle.
const LARGE_BYTES: u64 = 2 << 20;

/// Answers the jobs on standard input until it closes.
pub fn run_worker() -> ExitCode {
    let served = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(serve)
        .map(thread::JoinHandle::join);
    match served {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        Ok(Ok(Err(error))) | Err(error) => {
            eprintln!("ltod worker: {error}");
            ExitCode::FAILURE
        }
        Ok(Err(_panic)) => ExitCode::FAILURE,
    }
}

fn serve() -> io::Result<()> {
    let capture = Capture::install()?;
    initialize_llvm();
    while let Some(request) = frame::read(&mut io::stdin())? {
        match request {
            Request::Scan(path) => send(&convert::scan(ffi::scan(&path.to_string_lossy()))),
            Request::Verify(path) => send(&Reply::Verified {
                clean: ffi::verify(&path.to_string_lossy()),
            }),
            Request::FindOption(name) => send(&Reply::Known(ffi::has_option(&name))),
            Request::Summarize(file) => summarize(&file),
            Request::Compile(job) => compile(job, &capture)?,
            // The merged module is never freed, so this process is of no further use.
            Request::Optimize(job) => return optimize(job, &capture),
        }
    }
    Ok(())
}

fn summarize(file: &str) {
    const THREADS_IF_LARGE: u32 = 3;
    let is_large = file_size(&Path::new(MODULE_FOLDER).join(file)) > LARGE_BYTES;
    let _prefaulting = is_large.then(prefault_heap);
    let threads = ffi::Threads {
        count: if is_large { THREADS_IF_LARGE } else { 1 },
        stack_bytes: STACK_BYTES as u32,
    };
    let sink = Sink::default();
    ffi::summarize(file, threads, &sink);
    if let Some(failure) = sink.finish().diagnostics.pop() {
        send(&Reply::Failed(failure.message));
    }
}

fn optimize(job: OptimizeJob, capture: &Capture) -> io::Result<()> {
    let size: u64 = job.modules.iter().map(|it| file_size(&it.path)).sum();
    let _prefaulting = (size > LARGE_BYTES).then(prefault_heap);
    let sink = Sink::default();
    let printed = capture.during(|| ffi::optimize(&convert::optimize_job(job), &sink))?;
    let collected = sink.finish();
    if let Some(object) = collected.object {
        send(&Reply::Object(object));
    }
    send(&Reply::Optimized(Optimized {
        diagnostics: collected.diagnostics,
        remarks: collected.remarks,
        printed,
        phases_ms: collected.phases_ms,
    }));
    Ok(())
}

fn file_size(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |about| about.len())
}

/// Has another core take the page faults of a growing heap, until the sender is dropped. The
/// allocator hands out its lowest free memory, so a block that is touched and freed is used next.
fn prefault_heap() -> mpsc::Sender<()> {
    const AHEAD: usize = 24 << 20;
    const SMALLEST_PAGE: usize = 4096;
    const PAUSE: Duration = Duration::from_millis(20);
    let (sender, wanted) = mpsc::channel();
    thread::spawn(move || {
        while wanted.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
            let mut block = Vec::<u8>::with_capacity(AHEAD);
            for byte in block.spare_capacity_mut().iter_mut().step_by(SMALLEST_PAGE) {
                hint::black_box(byte.write(0));
            }
        }
    });
    sender
}

fn compile(job: CompileJob, capture: &Capture) -> io::Result<()> {
    let sink = Sink::default();
    let (options, stage) = (convert::options(job.options), convert::stage(job.stage));
    let code = frame::encode(&job.code)?;
    let printed = capture.during(|| ffi::compile(&options, stage, &code, &sink))?;
    let collected = sink.finish();
    send(&Reply::Compiled(Compiled {
        object: collected.object.unwrap_or_default(),
        listing: match collected.listing.is_empty() {
            true => Vec::new(),
            false => frame::decode(&collected.listing)?,
        },
        diagnostics: collected.diagnostics,
        remarks: collected.remarks,
        printed,
        fingerprints: collected.fingerprints,
    }));
    Ok(())
}

fn initialize_llvm() {
    // SAFETY: these run once, before any other use of LLVM.
    unsafe {
        error_handling::LLVMInstallFatalErrorHandler(Some(report_fatal_error));
        target::LLVMInitializeAArch64TargetInfo();
        target::LLVMInitializeAArch64Target();
        target::LLVMInitializeAArch64TargetMC();
        target::LLVMInitializeAArch64AsmPrinter();
        target::LLVMInitializeAArch64AsmParser();
        target::LLVMInitializeX86TargetInfo();
        target::LLVMInitializeX86Target();
        target::LLVMInitializeX86TargetMC();
        target::LLVMInitializeX86AsmPrinter();
        target::LLVMInitializeX86AsmParser();
    }
}

extern "C" fn report_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string that outlives the call.
    let reason = unsafe { CStr::from_ptr(reason) };
    send(&Reply::Failed(reason.to_string_lossy().into_owned()));
    // SAFETY: ends the process without running LLVM's destructors on a broken state.
    unsafe { libc::_exit(1) }
}
