import Glibc

/// The users and groups of this machine. A look-up may ask a directory server, so callers remember the answers.
package enum Accounts {
  private struct Record {
    let name: BytePath
    let id: UInt32
    var home: BytePath?
  }

  package static var user: UInt32 { geteuid() }

  /// Those that this process may give to a file of its own.
  package static var ownGroups: Set<UInt32> {
    var groups = [gid_t](repeating: 0, count: Int(max(getgroups(0, nil), 0)))
    let count = getgroups(Int32(groups.count), &groups)
    return Set(groups.prefix(Int(max(count, 0))) + [getegid()])
  }

  package static func name(of id: UInt32, isGroup: Bool) -> BytePath? { record(of: id, isGroup: isGroup)?.name }
  package static func id(of name: BytePath, isGroup: Bool) -> UInt32? { record(named: name, isGroup: isGroup)?.id }
  package static func home(of name: BytePath) -> BytePath? { record(named: name, isGroup: false)?.home }
  fileprivate static var home: BytePath? { record(of: user, isGroup: false)?.home }

  private static func record(of id: UInt32, isGroup: Bool) -> Record? {
    let found = isGroup ? findGroup { getgrgid_r(id, $0, $1, $2, $3) } : findUser { getpwuid_r(id, $0, $1, $2, $3) }
    return found ?? askSystem(for: BytePath(String(id)), isGroup: isGroup)
  }

  private static func record(named name: BytePath, isGroup: Bool) -> Record? {
    let found = name.withCString { name in
      isGroup ? findGroup { getgrnam_r(name, $0, $1, $2, $3) } : findUser { getpwnam_r(name, $0, $1, $2, $3) }
    }
    return found ?? askSystem(for: name, isGroup: isGroup).flatMap { $0.name == name ? $0 : nil }
  }

  /// The static program itself reads only the files in `/etc`, and so knows nobody from a directory server.
  private static func askSystem(for key: BytePath, isGroup: Bool) -> Record? {
    guard Machine.isStatic, key.bytes.first != .dash,
      let line = try? ConnectedProcess(["getent", isGroup ? "group" : "passwd", key]).output.readLine(limit: 4096),
      case let fields = line.split(separator: UInt8(ascii: ":"), omittingEmptySubsequences: false).map({ BytePath($0) }),
      fields.count > 2, let id = UInt32(fields[2].description)
    else { return nil }
    return Record(name: fields[0], id: id, home: fields.dropFirst(5).first)
  }

  private typealias Pointer = UnsafeMutablePointer
  private typealias Call<Entry> = (Pointer<Entry>, Pointer<CChar>, Int, Pointer<Pointer<Entry>?>) -> Int32

  private static func findUser(_ call: Call<passwd>) -> Record? {
    lookUp(passwd(), call) {
      Record(name: BytePath(cString: $0.pw_name), id: $0.pw_uid, home: BytePath(cString: $0.pw_dir))
    }
  }

  private static func findGroup(_ call: Call<group>) -> Record? {
    lookUp(group(), call) { Record(name: BytePath(cString: $0.gr_name), id: $0.gr_gid) }
  }

  private static func lookUp<Entry>(_ empty: Entry, _ call: Call<Entry>, _ record: (Entry) -> Record) -> Record? {
    // A group's entry lists its members.
    let text = Buffer(size: 1 << 20)
    var (entry, found): (Entry, Pointer<Entry>?) = (empty, nil)
    _ = call(&entry, text.bytes.baseAddress!.assumingMemoryBound(to: CChar.self), text.bytes.count, &found)
    return withExtendedLifetime(text) { found == nil ? nil : record(entry) }
  }
}

extension Machine {
  /// `$HOME`, else the account's home folder.
  package static var home: BytePath? { environment("HOME") ?? Accounts.home }

  /// Both, since they may differ.
  package static var homes: [BytePath] { [environment("HOME"), Accounts.home].compactMap { $0 } }
}
