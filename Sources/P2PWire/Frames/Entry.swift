import P2PSystem

/// One step of the sender's walk. A name is a single component, within the folder that was opened last.
package enum Entry: Equatable, Sendable {
  /// With no attributes it is only the way to what follows: it is made if missing, and never changed.
  case folder(Name, Attributes?)
  /// Like `note`, it has no name and gets no `EntryID`.
  case endOfFolder
  case note(FolderNote)
  case file(Name, FileInfo)
  case link(Name, target: BytePath, modified: Timestamp)
  /// Only in an archive.
  case special(Name, Attributes, SpecialNode)
  /// The sender cannot send it. It travels all the same, so that both ends tell the same story.
  case omitted(Name, Outcome)
  /// One of the named kinds with a block of further fields, which an end may skip.
  indirect case extended(Entry, block: [UInt8])

  /// Without its extension block.
  package var plain: Entry { if case .extended(let entry, _) = self { entry } else { self } }

  package var block: [UInt8]? { if case .extended(_, let block) = self { block } else { nil } }

  package var isFolder: Bool {
    switch self {
    case .folder: true
    case .extended(let entry, _): entry.isFolder
    default: false
    }
  }

  package var name: Name? {
    switch self {
    case .folder(let name, _), .file(let name, _), .link(let name, _, _), .omitted(let name, _): name
    case .special(let name, _, _): name
    case .extended(let entry, _): entry.name
    case .endOfFolder, .note: nil
    }
  }

  package var size: UInt64 { if case .file(_, let info) = self { info.size } else { 0 } }

  package var modified: Timestamp? {
    switch self {
    case .file(_, let info): info.attributes.modified
    case .folder(_, let attributes?), .special(_, let attributes, _): attributes.modified
    case .link(_, _, let modified): modified
    default: nil
    }
  }

  /// What the entry costs of the receiver's credit: roughly the memory that it holds until it is settled.
  package var weight: UInt64 {
    switch self {
    case .endOfFolder: 0
    case .extended(let entry, let block): entry.weight + UInt64(block.count) / 128
    case .note(.patterns(let text, _)): Self.weight(ofBytes: text.count)
    case .note(.renamed(let old, let new)): Self.weight(ofBytes: old.length + new.length)
    case .note: 1
    case .folder(let name, _), .special(let name, _, _): Self.weight(ofBytes: name.path.length)
    case .file(let name, let info): Self.weight(ofBytes: name.path.length) + (info.isLarge ? 15 : 0)
    case .link(let name, let target, _): Self.weight(ofBytes: name.path.length + target.length)
    case .omitted(let name, _): Self.weight(ofBytes: name.path.length) + 15
    }
  }

  private static func weight(ofBytes count: Int) -> UInt64 { 1 + UInt64(count) / 128 }
}

package struct Attributes: Equatable, Sendable, Field {
  package private(set) var mode: UInt16
  package let modified: Timestamp

  /// Drops setuid and setgid.
  package init(mode: UInt16, modified: Timestamp) {
    self.mode = mode & 0o1777
    self.modified = modified
  }

  package init(_ status: FileStatus) { self.init(mode: status.mode, modified: status.modified) }

  /// With a mode that the receiver has chosen, and that may therefore have any bit.
  package func with(mode: UInt16?) -> Attributes {
    var changed = self
    changed.mode = mode ?? self.mode
    return changed
  }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(mode: UInt16(reader.take(in: 0...0o7777)), modified: reader.take())
  }

  func write(to writer: inout FieldWriter) { writer.put(Int(mode), modified) }
}

package struct FileInfo: Equatable, Sendable, Field {
  package var attributes: Attributes
  package var size: UInt64
  /// Differs whenever the source may have changed. Only large files have one, and those with a packer's time.
  package var version: Checksum?
  package var isSparse: Bool
  /// When the source last changed in any way, by the sender's clock. Needs `Features.safeguards`.
  package var changed: Timestamp?
  /// In a revision: these may not be the bytes of the first file's other names, since one name has left that file.
  package var isAnotherFile = false

  package init(attributes: Attributes, size: UInt64, version: Checksum?, isSparse: Bool) {
    (self.attributes, self.size, self.version, self.isSparse) = (attributes, size, version, isSparse)
  }

  package var isLarge: Bool { size > Limits.largeFile }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(attributes: reader.take(), size: reader.take(), version: reader.take(), isSparse: reader.take())
  }

  func write(to writer: inout FieldWriter) { writer.put(attributes, size, version, isSparse) }
}

extension Entry: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    let tag = try reader.take(UInt8.self)
    let isExtended = tag == 6
    self = try Entry(tag: isExtended ? reader.take() : tag, from: &reader)
    guard isExtended else { return }
    try demand(name != nil, else: "an entry without a name is extended")
    self = .extended(self, block: try reader.takeBlock(atMost: Limits.entryExtension))
  }

  private init(tag: UInt8, from reader: inout FieldReader) throws(Fault) {
    switch tag {
    case 1: self = try .folder(reader.take(), reader.take())
    case 2: self = .endOfFolder
    case 3: self = try .file(reader.take(), reader.take())
    case 4:
      let name = try reader.take(Name.self)
      let target = try reader.takeBytes(atMost: Limits.linkTarget)
      try demand(!target.isEmpty && !target.contains(0), else: "a link has no proper target")
      self = .link(name, target: BytePath(target), modified: try reader.take())
    case 5: self = try .omitted(reader.take(), Outcome(omissionFrom: &reader))
    case 7: self = try .note(reader.take())
    case 8: self = try .special(reader.take(), reader.take(), reader.take())
    case 9:
      var (name, info) = try (reader.take(Name.self), reader.take(FileInfo.self))
      info.changed = try reader.take(Timestamp.self)
      self = .file(name, info)
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .folder(let name, let attributes): writer.put(tag: 1, name, attributes)
    case .endOfFolder: writer.put(tag: 2)
    case .file(let name, let info):
      if let changed = info.changed { writer.put(tag: 9, name, info, changed) } else { writer.put(tag: 3, name, info) }
    case .link(let name, let target, let modified):
      writer.put(tag: 4, name)
      writer.putBytes(target.bytes)
      writer.put(modified)
    case .omitted(let name, let outcome): writer.put(tag: 5, name, outcome)
    case .extended(let entry, let block):
      writer.put(tag: 6, entry)
      writer.putBytes(block)
    case .note(let note): writer.put(tag: 7, note)
    case .special(let name, let attributes, let node): writer.put(tag: 8, name, attributes, node)
    }
  }
}
