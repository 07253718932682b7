//! Calls into the library. Its thread safety is unstated, so one thread makes them all.

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulonglong, c_void};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::protocol::{MAX_PAGE_BYTES, Network, Reply};

/// The library's own codes for a bad argument and for a failed system call.
const BAD_ARGUMENT: c_int = 10000;
const SYSTEM_FAILURE: c_int = 10003;

/// One of the library's objects: its handle, a slice or a piece of media.
type Object = *mut c_void;
type Text = *const c_char;

/// The functions of `WeWorkFinanceSdk_C.h`.
pub struct Library {
    new_sdk: unsafe extern "C" fn() -> Object,
    init: unsafe extern "C" fn(Object, Text, Text) -> c_int,
    get_chat_data:
        unsafe extern "C" fn(Object, c_ulonglong, c_uint, Text, Text, c_int, Object) -> c_int,
    decrypt_data: unsafe extern "C" fn(Text, Text, Object) -> c_int,
    new_slice: unsafe extern "C" fn() -> Object,
    free_slice: unsafe extern "C" fn(Object),
    get_content_from_slice: unsafe extern "C" fn(Object) -> Text,
    get_slice_len: unsafe extern "C" fn(Object) -> c_int,
    media: Option<MediaFunctions>,
}

struct MediaFunctions {
    get_media_data: unsafe extern "C" fn(Object, Text, Text, Text, Text, c_int, Object) -> c_int,
    new_media_data: unsafe extern "C" fn() -> Object,
    free_media_data: unsafe extern "C" fn(Object),
    get_data: unsafe extern "C" fn(Object) -> Text,
    get_data_len: unsafe extern "C" fn(Object) -> c_int,
    get_out_index_buf: unsafe extern "C" fn(Object) -> Text,
    is_media_data_finish: unsafe extern "C" fn(Object) -> c_int,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, String> {
        // The loader's explanation is the error's source.
        Self::find_functions(path).map_err(|error| error.source().unwrap_or(&error).to_string())
    }

    fn find_functions(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the config names this file as Tencent's library, and each field has the type
        // that its header declares. The library is never unloaded, so the pointers stay valid.
        unsafe {
            let library = &*Box::leak(Box::new(libloading::Library::new(path)?));
            // Texts are read even if these are missing: only `fetch` needs them.
            let find_media_functions = || -> Result<_, libloading::Error> {
                Ok(MediaFunctions {
                    get_media_data: *library.get("GetMediaData")?,
                    new_media_data: *library.get("NewMediaData")?,
                    free_media_data: *library.get("FreeMediaData")?,
                    get_data: *library.get("GetData")?,
                    get_data_len: *library.get("GetDataLen")?,
                    get_out_index_buf: *library.get("GetOutIndexBuf")?,
                    is_media_data_finish: *library.get("IsMediaDataFinish")?,
                })
            };
            Ok(Self {
                new_sdk: *library.get("NewSdk")?,
                init: *library.get("Init")?,
                get_chat_data: *library.get("GetChatData")?,
                decrypt_data: *library.get("DecryptData")?,
                new_slice: *library.get("NewSlice")?,
                free_slice: *library.get("FreeSlice")?,
                get_content_from_slice: *library.get("GetContentFromSlice")?,
                get_slice_len: *library.get("GetSliceLen")?,
                media: find_media_functions().ok(),
            })
        }
    }
}

/// The library after a successful `Init`. Before that, decrypting would abort the process.
pub struct Session {
    library: Library,
    /// It lives as long as the process.
    sdk: Object,
    proxy: CString,
    proxy_login: CString,
    timeout_s: c_int,
}

impl Session {
    pub fn init(
        library: Library,
        corp_id: &str,
        secret: &str,
        network: &Network,
    ) -> Result<Self, c_int> {
        let (corp_id, secret) = (c_string(corp_id)?, c_string(secret)?);
        // SAFETY: the handle is fresh and not null, and the strings outlive the call.
        let sdk = unsafe {
            let sdk = not_null((library.new_sdk)())?;
            succeeded((library.init)(sdk, corp_id.as_ptr(), secret.as_ptr()))?;
            sdk
        };
        Ok(Self {
            library,
            sdk,
            proxy: c_string(&*network.proxy)?,
            proxy_login: c_string(&*network.proxy_login)?,
            timeout_s: network.timeout_s,
        })
    }

    pub fn pull(&self, after: u64, limit: u32) -> Result<Reply, c_int> {
        let (proxy, login) = (self.proxy.as_ptr(), self.proxy_login.as_ptr());
        // SAFETY: the handle is initialised, the slice is live, and the strings outlive the call.
        self.read_slice(|slice| unsafe {
            (self.library.get_chat_data)(
                self.sdk,
                after,
                limit,
                proxy,
                login,
                self.timeout_s,
                slice,
            )
        })
    }

    pub fn decrypt(&self, key: &[u8], message: &str) -> Result<Reply, c_int> {
        let (key, message) = (c_string(key)?, c_string(message)?);
        // SAFETY: `Init` has succeeded, the slice is live, and the strings outlive the call.
        self.read_slice(|slice| unsafe {
            (self.library.decrypt_data)(key.as_ptr(), message.as_ptr(), slice)
        })
    }

    /// Lets `fill` write into a new slice, and returns what it wrote.
    fn read_slice(&self, fill: impl FnOnce(Object) -> c_int) -> Result<Reply, c_int> {
        let library = &self.library;
        // SAFETY: the slice is not null, and its content is copied before it is freed, once.
        unsafe {
            let slice = not_null((library.new_slice)())?;
            let reply = succeeded(fill(slice)).map(|()| {
                let content =
                    bytes((library.get_content_from_slice)(slice), (library.get_slice_len)(slice));
                if content.len() > MAX_PAGE_BYTES {
                    return Reply::TooLarge;
                }
                Reply::Text(String::from_utf8_lossy(content).trim_end_matches('\0').to_owned())
            });
            (library.free_slice)(slice);
            reply
        }
    }

    pub fn fetch(&self, file_id: &str, index: &str) -> Result<Reply, c_int> {
        let Some(functions) = &self.library.media else {
            return Ok(Reply::Unloadable("it lacks the functions for media".into()));
        };
        let (file_id, index) = (c_string(file_id)?, c_string(index)?);
        // SAFETY: the handle is initialised and the strings outlive the call. The media object is
        // not null, and its data and its index, a C string, are copied before it is freed, once.
        unsafe {
            let media = not_null((functions.new_media_data)())?;
            let code = (functions.get_media_data)(
                self.sdk,
                index.as_ptr(),
                file_id.as_ptr(),
                self.proxy.as_ptr(),
                self.proxy_login.as_ptr(),
                self.timeout_s,
                media,
            );
            let reply = succeeded(code).and_then(|()| {
                let data = bytes((functions.get_data)(media), (functions.get_data_len)(media));
                let mut next_index = None;
                if (functions.is_media_data_finish)(media) == 0 {
                    let index = not_null((functions.get_out_index_buf)(media).cast_mut())?;
                    next_index = Some(CStr::from_ptr(index).to_string_lossy().into_owned());
                }
                Ok(Reply::Piece { base64: BASE64_STANDARD.encode(data), next_index })
            });
            (functions.free_media_data)(media);
            reply
        }
    }
}

/// # Safety
/// Unless it is null, `start` must point to `length` bytes that outlive the result.
unsafe fn bytes<'a>(start: Text, length: c_int) -> &'a [u8] {
    match usize::try_from(length) {
        // SAFETY: the caller's promise.
        Ok(length) if !start.is_null() => unsafe {
            std::slice::from_raw_parts(start.cast(), length)
        },
        _ => &[],
    }
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, c_int> {
    CString::new(text).map_err(|_| BAD_ARGUMENT)
}

fn not_null<T>(pointer: *mut T) -> Result<*mut T, c_int> {
    if pointer.is_null() { Err(SYSTEM_FAILURE) } else { Ok(pointer) }
}

fn succeeded(code: c_int) -> Result<(), c_int> {
    if code == 0 { Ok(()) } else { Err(code) }
}
