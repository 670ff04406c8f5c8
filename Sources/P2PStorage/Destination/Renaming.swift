import P2PSystem
import P2PWire

/// The policy that keeps both files: the newcomer becomes `name (2).ext`.
extension Destination {
  func publish(
    _ file: StagedFile, beside name: Name, in folder: TargetFolder, _ noteProgress: @escaping () throws -> Void
  )
    throws -> Outcome
  {
    let target = try folders.open(folder)
    for other in name.numberedForms {
      try noteProgress()
      try rules.forbidden.check(other, inFolder: folder.status?.identity)
      if try file.move(toFree: other, in: target) { return .renamed(to: other, isNew: true) }
      if (try? lookUp(other, in: folder)) != nil,
        hasSameContents(file, as: other, in: folder, noteProgress: noteProgress)
      {
        file.remove()
        return .renamed(to: other, isNew: false)
      }
    }
    preconditionFailure("the numbers have no end")
  }
}

extension Name {
  /// `photo (2).jpg`, `photo (3).jpg` and so on; `all (2).tar.gz`. A long name is shortened between characters.
  var numberedForms: some Sequence<Name> {
    var stem = bytes[..<(bytes.dropFirst().lastIndex(of: .dot) ?? bytes.endIndex)]
    if stem.count > 4 { stem.takeLast(".tar".utf8) }
    if bytes.count - stem.count > 32 { stem = bytes }
    return (2...).lazy.map { [stem, bytes] (number: Int) in
      let end = Array(" (\(number))".utf8) + bytes.dropFirst(stem.count)
      var length = min(stem.count, Self.longest - end.count)
      for _ in 0..<3 where length < stem.count && UTF8.isContinuation(stem[length]) { length -= 1 }
      return Name(BytePath(stem.prefix(length) + end))!
    }
  }
}
