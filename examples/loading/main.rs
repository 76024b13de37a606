//! The same as main.c, with no crate.
//!
//!     rustc --edition 2021 main.rs $(pkg-config --libs tgrt) && ./main drawings.tgx
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int, c_void};
use std::{env, mem, ptr, slice};

/// DLPack's DLTensor.
#[repr(C)]
struct Tensor {
    data: *const c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Handle = *mut c_void;

/// tg_functions, of tgrt.h.
#[repr(C)]
struct Functions {
    manifest: unsafe extern "C" fn() -> *const c_char,
    new: unsafe extern "C" fn(*const c_void, *mut Handle) -> c_int,
    run: unsafe extern "C" fn(Handle, *const Tensor, usize, *mut Tensor, usize) -> c_int,
    reset: unsafe extern "C" fn(Handle),
    error: unsafe extern "C" fn(Handle) -> *const c_char,
    free: unsafe extern "C" fn(Handle),
}

extern "C" {
    fn tg_package_open(path: *const c_char, out: *mut Handle) -> c_int;
    fn tg_package_functions(package: Handle) -> *const Functions;
    fn tg_package_error(package: Handle) -> *const c_char;
    fn tg_package_close(package: Handle);
}

struct Model {
    package: Handle,
    instance: Handle,
}

unsafe fn checked(status: c_int, message: *const c_char) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(CStr::from_ptr(message).to_string_lossy().into_owned()),
    }
}

impl Model {
    fn open(path: &str) -> Result<Model, String> {
        let path = CString::new(path).map_err(|problem| problem.to_string())?;
        let mut model = Model {
            package: ptr::null_mut(),
            instance: ptr::null_mut(),
        };
        unsafe {
            let status = tg_package_open(path.as_ptr(), &mut model.package);
            checked(status, tg_package_error(model.package))?;
            let functions = &*tg_package_functions(model.package);
            let status = (functions.new)(ptr::null(), &mut model.instance);
            checked(status, (functions.error)(model.instance))?;
        }
        Ok(model)
    }

    /// The result belongs to the instance, so it borrows the model until the next call.
    fn classify<const SIDE: usize>(&mut self, pixels: &[[f32; SIDE]]) -> Result<&[f32], String> {
        let shape = [1, pixels.len() as i64, SIDE as i64];
        let input = Tensor {
            data: pixels.as_ptr().cast(),
            device: [1, 0],
            ndim: 3,
            code: 2,
            bits: 32,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: ptr::null(),
            byte_offset: 0,
        };
        unsafe {
            let functions = &*tg_package_functions(self.package);
            let mut output: Tensor = mem::zeroed();
            let status = (functions.run)(self.instance, &input, 1, &mut output, 1);
            checked(status, (functions.error)(self.instance))?;
            let count = *output.shape.add(1) as usize;
            Ok(slice::from_raw_parts(output.data.cast(), count))
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        unsafe {
            if let Some(functions) = tg_package_functions(self.package).as_ref() {
                (functions.free)(self.instance);
            }
            tg_package_close(self.package);
        }
    }
}

fn main() -> Result<(), String> {
    let mut pixels = [[0.0; 9]; 9];
    for i in 1..8 {
        pixels[i][4] = 1.0;
        pixels[4][i] = 1.0;
    }
    let path = env::args().nth(1).unwrap_or_else(|| "drawings.tgx".into());
    for probability in Model::open(&path)?.classify(&pixels)? {
        println!("{probability:.4}");
    }
    Ok(())
}
