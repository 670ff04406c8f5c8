import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The ways to fill a stream from a source that blocks. Each runs on a thread of its own.
extension StreamSender {
  /// Reads a pipe, terminal or file to its end.
  package func pump(from input: Descriptor, atEnd check: () throws -> Void = {}) throws {
    input.widenPipe()
    let ended = try Wakeup()
    transfer.whenOver(ended.signal)
    var isEmpty = true
    try pump { room in
      Descriptor.wait(for: [(input, .readable), (ended.descriptor, .readable)])
      try transfer.throwIfOver()
      // A pipe gives a few pages at a time. A moment's patience makes a chunk of them, and still passes a trickle on.
      let deadline = Instant.now + .milliseconds(5)
      var filled = 0
      repeat {
        let count = try input.read(into: room.part(from: filled))
        guard count > 0 else {
          try check()
          guard !isEmpty || features.contains(.safeguards) else {
            throw Fault.peerIsTooOld(to: "keep an empty pipe from replacing a file")
          }
          return (filled, true)
        }
        isEmpty = false
        filled += count
      } while filled < room.count && Instant.now < deadline
        && Descriptor.wait(for: [(input, .readable)], until: deadline) != nil
      return (filled, false)
    }
  }

  /// Reads the output of a shell command. The stream ends only if the command succeeds, in every part of a pipeline.
  package func pump(fromCommand command: BytePath) throws {
    func start() throws -> (ChildProcess, Descriptor) {
      let (reading, writing) = try Descriptor.pipe()
      // Not every `sh` has that option.
      return (try ChildProcess(["bash", "--posix", "-o", "pipefail", "-c", command], output: writing), reading)
    }
    let (shell, output) = try start()
    transfer.whenOver(shell.terminate)
    try pump(from: output) {
      // The command's own words may hold a password, and the receiver reads this too.
      guard let status = try shell.status.wait(), status != 0 else { return }
      throw Fault(.source, "the sender's command has failed with exit code \(status), so \"\(path)\" is not written")
    }
  }

  /// Reads one regular file. There can be no second attempt, so any change but growth is the end.
  package func pump(_ plan: Walk.Plan, folders: FolderCache, _ timer: ActivityTimer) throws {
    let walk = Walk(plan, folders: folders)
    func noteProgress() throws {
      timer.begin(.disk)
      try transfer.throwIfOver()
    }
    var found: SourceFile?
    while found == nil, let step = try walk.next(noteProgress: noteProgress) { found = step.file }
    do {
      // Unlike the walk's version, the current one can tell growth from other changes from its first reading on.
      guard let file = try found?.current(through: folders) else { throw SourceFile.ReadFailure.vanished }
      let reader = VersionReader(file, as: plan.sources[0].path, through: folders, noteProgress: noteProgress)
      timer.begin(nil)
      try pump { room in
        timer.begin(.disk)
        defer { timer.begin(nil) }
        return (try reader.fill(room), reader.isAtEnd)
      }
    } catch let failure as SourceFile.ReadFailure {
      throw failure.fault(reading: plan.sources[0].path)
    }
  }

  /// Reads a response that has been opened, from wherever the receiver wants it.
  package func pump(from source: HTTPSource, head: HTTPSource.Head) throws {
    var surplus = try transfer.changes.wait(for: startingOffset) ?? 0
    if surplus > 0, surplus == head.size { return end() }
    if surplus > 0 {
      if try source.resume(at: surplus) {
        surplus = 0
      } else if try source.open() != head {
        throw Fault(.displaced, "\(source.shownURL) has changed")
      }
    }
    try pump { room in
      // A server that ignores `Range` sends again what the receiver has.
      let count = try source.read(into: surplus > 0 ? room.part(from: 0, count: min(room.count, Int(surplus))) : room)
      guard surplus > 0, count > 0 else { return (count, count == 0) }
      surplus -= UInt64(count)
      return (0, false)
    }
  }

  private func pump(_ fill: (UnsafeMutableRawBufferPointer) throws -> (count: Int, isLast: Bool)) throws {
    while let room = try transfer.changes.wait(for: room) {
      let (count, isLast) = try fill(room)
      commit(count)
      if isLast { return end() }
    }
  }
}
