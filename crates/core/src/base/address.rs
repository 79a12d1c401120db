//! Which addresses are not the public internet.

use std::net::{IpAddr, Ipv4Addr};

use reqwest::Url;

/// In lower case, and without brackets or a final dot. `Url` has made `0x7f.1` into `127.0.0.1` already.
pub(crate) fn host_of(url: &Url) -> String {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.').to_owned()
}

/// What the name alone says.
pub(crate) fn is_private_host(host: &str) -> bool {
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_private)
}

pub(crate) fn is_private(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| {
        is_private(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
    };
    match address {
        IpAddr::V4(v4) => match v4.octets() {
            // "This network", carrier-grade NAT, protocol assignments, benchmarking, multicast and reserved.
            [0, ..]
            | [100, 64..128, ..]
            | [192, 0, 0, _]
            | [198, 18 | 19, ..]
            | [224..=255, ..] => true,
            _ => v4.is_loopback() || v4.is_private() || v4.is_link_local(),
        },
        IpAddr::V6(v6) => match v6.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to an IPv4 one.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => embedded(high, low),
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_known_in_every_spelling() {
        let is_private =
            |host| is_private_host(&host_of(&Url::parse(&format!("http://{host}/")).unwrap()));
        for host in [
            "LOCALHOST.",
            "a.localhost",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.0.1",
            "169.254.169.254",
            "100.100.100.200",
            "[::1]",
            "[::]",
            "[fd00::1]",
            "[fe80::1]",
            "[::ffff:10.0.0.1]",
            "[64:ff9b::a00:1]",
            "[2002:7f00:1::]",
            "public.example@127.0.0.1",
        ] {
            assert!(is_private(host), "{host}");
        }
        for host in [
            "example.com",
            "localhost.example.com",
            "8.8.8.8",
            "172.32.0.1",
            "100.128.0.1",
            "[2606:4700::1]",
            "[::ffff:8.8.8.8]",
        ] {
            assert!(!is_private(host), "{host}");
        }
    }
}
