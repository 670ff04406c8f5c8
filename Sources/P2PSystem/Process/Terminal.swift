import CLinux
import Glibc

/// What can be known of the terminal on standard error.
package enum Terminal {
  package static let isPresent = isatty(STDERR_FILENO) == 1
  package static var canRedraw: Bool { isPresent && Machine.environment("TERM") != "dumb" }
  package static var usesColour: Bool { Machine.environment("NO_COLOR") == nil }

  /// A job in the background must not draw over the shell's prompt.
  package static var isInForeground: Bool { [-1, getpgrp()].contains(tcgetpgrp(STDERR_FILENO)) }

  package static var size: (columns: Int, rows: Int) {
    var size = winsize()
    _ = ioctl(STDERR_FILENO, UInt(TIOCGWINSZ), &size)
    return (size.ws_col > 0 ? Int(size.ws_col) : 80, size.ws_row > 0 ? Int(size.ws_row) : 24)
  }

  /// Standard input may be the payload, and then what is typed comes from `/dev/tty`.
  package static func openInput() -> Descriptor? {
    isatty(STDIN_FILENO) == 1 ? .standardInput : openControlling()
  }

  /// The terminal at which the command was typed, wherever its input and outputs lead.
  package static func openControlling() -> Descriptor? {
    try? Descriptor(owning: systemCall { open("/dev/tty", O_RDWR | O_CLOEXEC) })
  }

  package static var isOutput: Bool { isatty(STDOUT_FILENO) == 1 }

  /// Whether a pipe or a file has been made standard input.
  package static var inputIsRedirected: Bool {
    var input = stat()
    return fstat(STDIN_FILENO, &input) == 0 && [S_IFIFO, S_IFREG].contains(input.st_mode & S_IFMT)
  }

  /// Forgets what was typed and not yet read.
  package static func discard(_ input: Descriptor) { tcflush(input.number, TCIFLUSH) }

  /// Whether a terminal shows what is typed.
  package static func echoes(_ terminal: Descriptor) -> Bool {
    var modes = termios()
    return tcgetattr(terminal.number, &modes) == 0 && modes.c_lflag & tcflag_t(ECHO) != 0
  }

  /// Shows nothing of what is typed but the ends of lines. Returns the way to undo that.
  package static func hideTyping(at input: Descriptor) throws(SystemError) -> () -> Void {
    var former = termios()
    try systemCall { tcgetattr(input.number, &former) }
    var hidden = former
    hidden.c_lflag = hidden.c_lflag & ~tcflag_t(ECHO) | tcflag_t(ECHONL)
    try systemCall { tcsetattr(input.number, TCSANOW, &hidden) }
    return {
      // Half a password must not be left for the shell to read.
      discard(input)
      tcsetattr(input.number, TCSANOW, &former)
    }
  }

  /// Whether the two outputs lead to one terminal, pipe or file, so that their order matters.
  package static var outputsAreJoined: Bool {
    var (output, error) = (stat(), stat())
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &error) == 0
      && (output.st_dev, output.st_ino) == (error.st_dev, error.st_ino)
      && fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE != O_RDONLY
  }
}

/// The user's own locale may be plain C, which knows no widths.
private nonisolated(unsafe) let unicodeLocale = newlocale(1 << LC_CTYPE, "C.UTF-8", nil)

/// For C code that asks the locale how text is encoded. It affects only this thread.
private func withUnicodeLocale<Result>(_ body: () -> Result) -> Result {
  let former = uselocale(unicodeLocale)
  defer { uselocale(former) }
  return body()
}

extension String {
  /// The columns that a terminal gives this text.
  package var width: Int {
    withUnicodeLocale {
      unicodeScalars.reduce(0) { total, scalar in
        // Where terminals differ, too much is the safe guess: this selector may widen a symbol into an emoji.
        let columns = scalar == "\u{FE0F}" ? 1 : Int(linux_character_columns(scalar.value))
        return total + (columns < 0 ? 2 : columns)
      }
    }
  }
}
