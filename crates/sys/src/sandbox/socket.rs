//! A socket stays in the network namespace in which it was made. A process with threads cannot enter one
//! of another user namespace, so a child makes the socket and hands it to us.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::thread::move_into_link_name_space;

const BACKLOG: i32 = 1024;
const SPACE_FOR_ONE_SOCKET: usize = rustix::cmsg_space!(ScmRights(1));

pub(super) fn listen_in(process_id: u32, port: u16) -> io::Result<TcpListener> {
    socket_in(process_id, AddressFamily::INET, Some(port)).map(TcpListener::from)
}

pub(super) fn connect_in(process_id: u32, address: SocketAddr) -> io::Result<TcpStream> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = socket_in(process_id, family, None)?;
    net::connect(&socket, &address)?;
    Ok(socket.into())
}

/// With a `port` it listens there. Only the child has the right to take a low one.
fn socket_in(process_id: u32, family: AddressFamily, port: Option<u16>) -> io::Result<OwnedFd> {
    let user = File::open(format!("/proc/{process_id}/ns/user"))?;
    let network = File::open(format!("/proc/{process_id}/ns/net"))?;
    let (ours, theirs) = UnixDatagram::pair()?;
    let in_child = move || {
        move_into_link_name_space(user.as_fd(), None)?;
        move_into_link_name_space(network.as_fd(), None)?;
        let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        if let Some(port) = port {
            net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))?;
            net::listen(&socket, BACKLOG)?;
        }
        let sockets = [socket.as_fd()];
        let mut space = [MaybeUninit::uninit(); SPACE_FOR_ONE_SOCKET];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&sockets));
        net::sendmsg(&theirs, &[IoSlice::new(b".")], &mut attached, SendFlags::empty())?;
        Ok(())
    };
    let mut child = Command::new("/bin/sh");
    child.args(["-c", ":"]).env_clear();
    // SAFETY: the closure only makes system calls, and allocates nothing.
    #[allow(unsafe_code)]
    unsafe {
        child.pre_exec(in_child);
    }
    child.status()?;

    let mut space = [MaybeUninit::uninit(); SPACE_FOR_ONE_SOCKET];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    net::recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut attached, flags)?;
    let socket = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut sockets)) => sockets.next(),
        _ => None,
    };
    socket.ok_or_else(|| io::Error::other("the child has sent no socket"))
}
