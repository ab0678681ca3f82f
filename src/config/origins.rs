//! Which web pages may open a WebSocket to the broker.

use std::{net::IpAddr, sync::Arc};

use tungstenite::http::Uri;

/// By default, pages that are served from the browser's own machine.
///
/// The broker's own host is not among them: a page can point its name at any address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origins(Option<Arc<[String]>>);

const ANY: &str = "*";

impl Origins {
    /// Only these, each like `https://shop.example.com`; `*` is any. The error names a bad one.
    pub fn only(origins: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let read = |origin: &str| match origin {
            ANY => Ok(ANY.into()),
            _ => as_browsers_write(origin.as_bytes()).ok_or_else(|| {
                format!("{origin:?} is not an origin: write one as \"https://example.com:8443\"")
            }),
        };
        let listed = origins.into_iter().map(|origin| read(origin.as_ref()));
        Ok(Self(Some(listed.collect::<Result<_, _>>()?)))
    }

    /// `None` for the default.
    pub fn listed(&self) -> Option<&[String]> {
        self.0.as_deref()
    }

    /// Judges an `Origin` header.
    pub(crate) fn allow(&self, origin: &[u8]) -> bool {
        let Some(listed) = self.listed() else {
            return Uri::try_from(origin).is_ok_and(|uri| uri.host().is_some_and(is_loopback));
        };
        let origin = as_browsers_write(origin);
        listed.iter().any(|allowed| allowed == ANY || Some(allowed) == origin.as_ref())
    }
}

/// Of a host as a URL writes it.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn as_browsers_write(origin: &[u8]) -> Option<String> {
    let uri = Uri::try_from(origin.to_ascii_lowercase()).ok()?;
    let (scheme, host) = (uri.scheme_str()?, uri.authority()?.as_str());
    let usual_port = if scheme == "https" { ":443" } else { ":80" };
    let is_bare = uri.path_and_query().is_none_or(|rest| rest == "/") && !host.contains(['*', '@']);
    is_bare.then(|| format!("{scheme}://{}", host.strip_suffix(usual_port).unwrap_or(host)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed<'a>(origins: &Origins, asking: &[&'a str]) -> Vec<&'a str> {
        asking.iter().copied().filter(|origin| origins.allow(origin.as_bytes())).collect()
    }

    #[test]
    fn only_pages_on_loopback_are_allowed_by_default() {
        let near = ["http://localhost:8000", "https://127.0.0.1", "http://[::1]:3000"];
        let far = ["null", "", "file://", "http://localhost.example", "http://localhost@x.example"];
        assert_eq!(allowed(&Origins::default(), &[&near[..], &far].concat()), near);
    }

    #[test]
    fn a_list_replaces_the_default_and_is_exact() {
        let origins = Origins::only(["HTTPS://Shop.example:443/", "http://lab:81"]).unwrap();
        let listed = ["https://shop.example", "http://lab:81"];
        let others =
            ["http://shop.example", "https://a.shop.example", "http://lab", "http://localhost"];
        assert_eq!(allowed(&origins, &[&listed[..], &others].concat()), listed);
        assert!(Origins::only(["*"]).unwrap().allow(b"null"));
    }

    #[test]
    fn what_no_browser_would_send_is_refused_by_name() {
        for origin in ["shop.example", "https://shop.example/app", "https://*.example", "null"] {
            assert!(Origins::only([origin]).unwrap_err().contains(origin));
        }
    }
}
