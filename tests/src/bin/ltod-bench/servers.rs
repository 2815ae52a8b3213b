//! A server for each program, so that the checks find the shards that a timed link has compiled.

use std::collections::HashMap;

use ltod_tests::Server;
use ltod_tests::corpus::Program;

#[derive(Default)]
pub struct Servers(HashMap<String, Server>);

impl Servers {
    /// Keeps only the store: a running server would count in the memory of later links.
    pub fn put_aside(&mut self, program: Program, mut server: Server) {
        server.kill();
        self.0.insert(program.name(), server);
    }

    pub fn of(&mut self, program: Program) -> &Server {
        let server = self.0.entry(program.name()).or_insert_with(Server::start);
        if !server.is_running() {
            server.restart();
        }
        server
    }
}
