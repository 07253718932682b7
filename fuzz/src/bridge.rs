//! A bridge's body, in our own format, the archive's, and a mapping that uses every key.

use hyper::HeaderMap;
use wecom_edge::intake::{Credentials, Refusal};

use crate::intake::with_intake;

/// Any body must be stored, or refused as malformed.
pub fn body(input: &[u8]) {
    let mut headers = HeaderMap::new();
    headers.insert("authorization", "Bearer a-bridge-token-for-fuzzing".parse().unwrap());
    let peer = [127, 0, 0, 1].into();
    let credentials = Credentials { peer, headers: &headers, path_rest: "", query: "" };
    for name in ["own", "archive", "mapped"] {
        let answer = with_intake(async |intake| intake.bridge(name, &credentials, input).await);
        assert!(matches!(answer, Ok(_) | Err(Refusal::Malformed(_))), "{name}: {answer:?}");
    }
}
