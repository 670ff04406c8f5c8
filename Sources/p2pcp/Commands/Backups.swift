import P2PSystem
import PeerTransfer

/// `p2pcp backups`.
enum Backups {
  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    // Whoever writes 30 or 6m here means days or months, and would lose nearly all.
    let age = try arguments.value(.olderThan, expecting: "a time with its unit: s, min, h, d or w, as in 30d") {
      $0.last?.isLetter == true && $0.last?.lowercased() != "m" ? Quantity.duration($0) : nil
    }
    guard age == nil || !arguments.has(.restore) else {
      throw Failure.usage("--older-than cannot be used with --restore")
    }
    guard !arguments.has(.discardBackups) || !arguments.has(.restore) else {
      throw Failure.usage("--restore and --discard cannot be used together")
    }
    guard arguments.path(.partialsDir).map({ $0.isRemotePath && !$0.exists }) != true else {
      throw Failure.usage("--dir names a folder on this machine", hint: "Run `p2pcp backups` on that host.")
    }
    let kept = KeptVersions(in: arguments.path(.partialsDir) ?? ".", backupFolder: arguments.path(.backupsIn))
    return try await offload("backups") {
      guard arguments.has(.restore) else {
        return try list(kept, olderThan: age, discarding: arguments.has(.discardBackups), console)
      }
      return ExitCode(combining: try arguments.all(.restore).map { try restore($0.expandingHome, from: kept, console) })
    }
  }

  private static func list(_ kept: KeptVersions, olderThan age: Duration?, discarding: Bool, _ console: Console) throws
    -> ExitCode
  {
    let now = Timestamp.now
    var (count, bytes) = (0, 0)
    try kept.forEach { version in
      guard age.map({ now - version.time >= $0 }) != false else { return false }
      (count, bytes) = (count + 1, bytes + version.size)
      show(version, as: discarding ? "discarded" : "kept", on: console)
      return discarding
    }
    let total = "\(Format.count(count, "backup")), \(bytes.asSize)"
    console.emit(Event("total", ["backups": count, "bytes": bytes]))
    if count == 0 {
      console.say("No backups\(age == nil ? "" : " of that age") in \(kept.folder)")
      if age == nil, let outer = kept.outerFolder { console.say("There are some in \(outer). Name it with --dir.") }
    } else if !console.style.writesJSON {
      console.list(discarding ? "Discarded \(total)" : "Total: \(total)")
    }
    return .success
  }

  private static func restore(_ path: BytePath, from kept: KeptVersions, _ console: Console) throws -> ExitCode {
    var code = ExitCode.success
    try kept.restore(path) { version, report in
      switch report.status {
      case .backedUp: console.say("What had the name \(version.path) is \(report.reason ?? "kept").")
      case .transferred, .unchanged: show(version, as: "restored", on: console)
      default: code = console.report(.incomplete("cannot restore \(version.path): \(report.reason ?? "")"))
      }
    }
    return code
  }

  private static func show(_ version: KeptVersions.Version, as status: String, on console: Console) {
    console.waitForRoom()
    guard console.style.writesJSON else {
      let (time, size) = (version.time.formatted("%4Y-%m-%d %H:%M:%S", isLocal: true), version.size.asSize)
      let row = "\(time)  \(String(repeating: " ", count: max(0, 8 - size.count)))\(size)  \(version.path)"
      return console.list(status == "restored" ? "Restored \(version.path) from the backup of \(time)" : row)
    }
    var event = Event("backup", ["status": status, "size": version.size])
    event.add(path: Array(version.path.bytes))
    event.add(path: Array(version.location.bytes), as: "backup")
    console.list(event.line(at: version.time))
  }
}
