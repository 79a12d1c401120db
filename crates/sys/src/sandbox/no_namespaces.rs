//! Only Linux has namespaces, so elsewhere none can be made.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use super::{Limits, Overlay};

#[derive(Debug)]
pub enum Namespaces {}

impl Namespaces {
    pub fn open(_: &Path, _: &[Overlay]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn confine(&self, _: Command, _: &Limits, _: &Path) -> io::Result<Command> {
        match *self {}
    }

    pub fn connect(&self, _: SocketAddr) -> io::Result<TcpStream> {
        match *self {}
    }

    pub fn listen(&self, _: u16) -> io::Result<TcpListener> {
        match *self {}
    }
}
