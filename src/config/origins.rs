//! Which web pages may open a WebSocket to the broker.

use std::{net::IpAddr, sync::Arc};

use tungstenite::http::Uri;

/// By default, pages that are served from the browser's own machine.
///
/// The broker's own host is not among them: a page can point its name at any address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origins(Allowed);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Allowed {
    #[default]
    Loopback,
    Listed(Arc<[Site]>),
    Any,
}

#[derive(Debug, PartialEq, Eq)]
struct Site {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl Origins {
    /// Only these, each like `https://shop.example.com`; `*` is any. The error names a bad one.
    pub fn only(origins: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let (mut sites, mut any) = (Vec::new(), false);
        for origin in origins {
            match origin.as_ref() {
                "*" => any = true,
                origin => sites.push(Site::parse(origin.as_bytes()).ok_or_else(|| {
                    format!(
                        "{origin:?} is not an origin: write one as \"https://example.com:8443\""
                    )
                })?),
            }
        }
        Ok(Self(if any { Allowed::Any } else { Allowed::Listed(sites.into()) }))
    }

    /// Judges an `Origin` header.
    pub(crate) fn allow(&self, origin: &[u8]) -> bool {
        match (&self.0, Site::parse(origin)) {
            (Allowed::Any, _) => true,
            (Allowed::Listed(sites), Some(site)) => sites.contains(&site),
            (Allowed::Loopback, Some(Site { host, .. })) => {
                host == "localhost"
                    || host
                        .trim_matches(['[', ']'])
                        .parse()
                        .is_ok_and(|ip: IpAddr| ip.is_loopback())
            }
            (_, None) => false,
        }
    }
}

impl Site {
    fn parse(text: &[u8]) -> Option<Self> {
        let uri = Uri::try_from(text).ok()?;
        let (scheme, host) = (uri.scheme_str()?.to_lowercase(), uri.host()?.to_lowercase());
        let is_bare = uri.path_and_query().is_none_or(|rest| rest == "/") && !host.contains('*');
        let port = uri
            .port_u16()
            .filter(|&port| !matches!((&*scheme, port), ("http", 80) | ("https", 443)));
        is_bare.then_some(Self { scheme, host, port })
    }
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
