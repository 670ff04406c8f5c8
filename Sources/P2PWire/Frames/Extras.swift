import P2PSystem

/// The extension block of an entry, in a transfer that archives or removes its sources.
package struct Extras: Equatable, Sendable, Field {
  /// The names that share one inode at the source.
  package struct HardLinkGroup: Equatable, Sendable, Field {
    package let key: Checksum
    package let count: UInt32

    package init(key: Checksum, count: UInt32) { (self.key, self.count) = (key, count) }
    init(from reader: inout FieldReader) throws(Fault) { try self.init(key: reader.take(), count: reader.take()) }
    func write(to writer: inout FieldWriter) { writer.put(key, count) }
  }

  package var ownership: Ownership?
  package var hardLinkGroup: HardLinkGroup?
  /// Lets a receiver see that what it has under the name is the source itself, and no copy.
  package var origin: Checksum?
  /// The source lies on a volume that may be a view of another, so that `origin` proves nothing.
  package var mayBeView = false
  /// On an omitted entry: the source is missing, and counts as moved if the receiver has that name.
  package var mayBeMoved = false

  package init() {}

  package init(block: [UInt8]) throws { self = try block.withUnsafeBytes { try Framing.decode($0) } }
  package var block: [UInt8] { Array(Framing.encode(self).dropFirst(Framing.prefixSize)) }

  init(from reader: inout FieldReader) throws(Fault) {
    (ownership, hardLinkGroup, origin) = try (reader.take(), reader.take(), reader.take())
    if reader.remaining > 0 { (mayBeView, mayBeMoved) = try (reader.take(), reader.take()) }
  }

  func write(to writer: inout FieldWriter) {
    writer.put(ownership, hardLinkGroup, origin)
    if mayBeView || mayBeMoved { writer.put(mayBeView, mayBeMoved) }
  }
}

/// Whose an entry is, and all else that an archive keeps beside its mode and time.
package struct Ownership: Equatable, Sendable, Field {
  package struct Account: Hashable, Sendable, Field {
    package let id: UInt32
    package let isGroup: Bool
    /// Nil if it has none, or if only its number counts.
    package var name: Name?

    package init(_ id: UInt32, isGroup: Bool, name: Name? = nil) {
      (self.id, self.isGroup, self.name) = (id, isGroup, name)
    }

    init(from reader: inout FieldReader) throws(Fault) {
      try self.init(reader.take(), isGroup: reader.take(), name: reader.take())
    }

    func write(to writer: inout FieldWriter) { writer.put(id, isGroup, name) }
  }

  package struct Attribute: Equatable, Sendable, Field {
    package let name: BytePath
    package var value: [UInt8]

    package init(_ name: BytePath, _ value: [UInt8]) { (self.name, self.value) = (name, value) }
    init(from reader: inout FieldReader) throws(Fault) { try self.init(reader.take(), reader.take()) }
    func write(to writer: inout FieldWriter) { writer.put(name, value) }
  }

  package var owner: UInt32
  package var group: UInt32
  /// Setuid and setgid.
  package var specialBits: UInt16
  package var attributes: [Attribute] = []
  /// The names of the owner, the group and those in the ACLs.
  package var accounts: [Account] = []
  /// Some attributes could not be read, or were too large to send.
  package var lacksAttributes = false

  package init(owner: UInt32, group: UInt32, mode: UInt16) {
    (self.owner, self.group, specialBits) = (owner, group, mode & 0o6000)
  }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(owner: reader.take(), group: reader.take(), mode: UInt16(reader.take(in: 0...0o7777)))
    (attributes, accounts, lacksAttributes) = try (reader.take(), reader.take(), reader.take())
  }

  func write(to writer: inout FieldWriter) {
    writer.put(owner, group, Int(specialBits), attributes, accounts, lacksAttributes)
  }
}

extension SpecialNode.Kind: Field {}

extension SpecialNode: Field {
  init(from reader: inout FieldReader) throws(Fault) { try self.init(reader.take(), device: reader.takeNumber()) }

  func write(to writer: inout FieldWriter) {
    writer.put(kind)
    writer.putNumber(device)
  }
}
