//! A loopback server in front of the sandbox, to play what the sandbox has no switch for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::site::Site;

/// The lines of a request's head.
pub fn read_head(reader: &mut impl BufRead) -> Vec<String> {
    reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

/// Serves each connection in turn, and returns its address.
pub fn serve(mut handle: impl FnMut(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(|stream| handle(stream.unwrap())));
    address
}

/// Returns the config that sends WeCom's calls through `intercept`, which gets the endpoint and the
/// body. It answers, or gives `None` to pass on the body as it leaves it.
pub fn front(
    site: &Site,
    mut intercept: impl FnMut(&str, &mut Value) -> Option<Value> + Send + 'static,
) -> String {
    let (behind, http) = (site.sandbox.api_base(), site.http.clone());
    let address = serve(move |mut stream| {
        let mut reader = BufReader::new(&stream);
        let head = read_head(&mut reader);
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let path = head[0].split(' ').nth(1).unwrap();
        let endpoint = path.trim_start_matches("/cgi-bin/").split('?').next().unwrap();
        let (status, reply) = match intercept(endpoint, &mut body) {
            Some(reply) => (200, reply.to_string()),
            None => {
                let url = format!("{behind}{path}");
                let mut reply = match body {
                    Value::Null => http.get(url).call(),
                    body => http.post(url).send(body.to_string()),
                }
                .unwrap();
                (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
            }
        };
        let head =
            format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}", reply.len());
        // The caller hangs up on a reply that is too large.
        stream.write_all(format!("{head}\r\n\r\n{reply}").as_bytes()).ok();
    });
    format!("wecom.api_base = 'http://{address}'\n")
}
