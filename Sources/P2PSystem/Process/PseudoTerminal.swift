import Glibc

/// A terminal for a child process, at which this process reads the screen and types.
package struct PseudoTerminal: Sendable {
  /// Gives what the child shows, and takes what is typed. The child is hung up on when this closes.
  package let master: Descriptor
  let path: BytePath
  /// Held open, since `master` reads as ended whenever nobody has the other side open.
  private let device: Descriptor

  package init() throws(SystemError) {
    var (master, device): (Int32, Int32) = (0, 0)
    try systemCall { openpty(&master, &device, nil, nil, nil) }
    (self.master, self.device) = (Descriptor(owning: master), Descriptor(owning: device))
    for number in [master, device] { try systemCall { fcntl(number, F_SETFD, FD_CLOEXEC) } }
    var name = [CChar](repeating: 0, count: 64)
    if case let code = ttyname_r(device, &name, name.count), code != 0 { throw SystemError(code) }
    path = BytePath(cString: name)
  }
}
