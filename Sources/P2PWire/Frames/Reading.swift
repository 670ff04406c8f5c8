import P2PSystem

/// Counted from 0 by the end that asks.
package typealias RequestID = UInt64

/// What a reader tells the end that shares.
package enum ReaderMessage: Equatable, Sendable {
  case request(ReadRequest)
  /// A page of the listing has been read, which makes room for another.
  case pageRead
  case cancel
}

/// What the end that shares tells a reader. The answer to a fetch is an offer.
package enum SharerMessage: Equatable, Sendable {
  case page([ListedItem])
  case end(Fault?)
  /// In a move: the source of this entry has been removed, or stays for the reason that the outcome gives. Needs
  /// `Features.backups`.
  case removal(of: BytePath, size: UInt64, objection: Outcome?)
}

/// Asks for a listing or a transfer of what the peer shares.
package struct ReadRequest: Equatable, Sendable {
  package enum Kind: UInt8, Sendable, Field {
    case fetch
    /// Each path is taken as it is spelled, and keeps its folders.
    case fetchListed
    case list
    case listAll
  }

  package let kind: Kind
  /// None stands for all that is shared.
  package let paths: [BytePath]
  /// For a single source. `.` stands for a folder's contents.
  package var name: BytePath?
  package var excludes: [BytePath] = []
  package var isDryRun = false
  package var comparesContents = false
  package var wantsTotal = false
  package var walk = WalkOptions()
  package var sync = SyncOptions()
  package var tuning = TuningWishes()
  package var safeguards = Safeguards()

  package init(_ kind: Kind, _ paths: [BytePath]) { (self.kind, self.paths) = (kind, paths) }
}

/// How the sources are gone through. It concerns only the sender, and so travels only in a request.
package struct WalkOptions: Equatable, Sendable {
  package var followsLinks = false
  package var staysOnVolume = false
  package var readsIgnoreFiles = false
  package var namesAccounts = true
  package var minimumAge: Duration?
  /// An age of zero leaves nothing out, and only says that every file is finished.
  package var leastAge: Duration? { minimumAge == .zero ? nil : minimumAge }

  package init() {}
}

/// How a reader would send if it were the sender. Nil leaves a choice to the sender.
package struct TuningWishes: Equatable, Sendable {
  package var streams: Int?
  package var chunkSize: Int?
  /// 0 is no compression.
  package var level: Int?
  package var bytesPerSecond: Int?

  package init() {}
}

package struct ListedItem: Equatable, Sendable {
  package enum Kind: UInt8, Sendable, Field { case file, folder, link }

  /// As a request would name it.
  package let path: BytePath
  package let kind: Kind
  package let size: UInt64
  package let modified: Timestamp
  /// Why it, or what it holds, cannot be read.
  package var failure: String?

  package init(_ path: BytePath, _ kind: Kind, size: UInt64, modified: Timestamp) {
    (self.path, self.kind, self.size, self.modified) = (path, kind, size, modified)
  }
}

extension ReaderMessage: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .request(reader.take())
    case 2: self = .pageRead
    case 3: self = .cancel
    case let tag where tag == 4 || tag == 5:
      var request = try reader.take(ReadRequest.self)
      request.safeguards = try reader.take()
      if tag == 5 { request.sync.aim = try reader.take() }
      self = .request(request)
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .request(let request) where request.sync.aim != .copy:
      writer.put(tag: 5, request, request.safeguards, request.sync.aim)
    case .request(let request) where request.safeguards == Safeguards(): writer.put(tag: 1, request)
    case .request(let request): writer.put(tag: 4, request, request.safeguards)
    case .pageRead: writer.put(tag: 2)
    case .cancel: writer.put(tag: 3)
    }
  }
}

extension SharerMessage: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .page(reader.take())
    case 2: self = try .end(reader.take())
    case 3:
      let (path, size) = try (reader.take(BytePath.self), reader.take(UInt64.self))
      self = try .removal(
        of: path, size: size, objection: reader.take(Bool.self) ? Outcome(omissionFrom: &reader) : nil)
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .page(let items): writer.put(tag: 1, items)
    case .end(let fault): writer.put(tag: 2, fault)
    case .removal(let path, let size, let objection): writer.put(tag: 3, path, size, objection)
    }
  }
}

extension ReadRequest: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(reader.take(), reader.take())
    (name, excludes) = try (reader.take(), reader.take())
    (isDryRun, comparesContents, wantsTotal) = try (reader.take(), reader.take(), reader.take())
    (walk, sync, tuning) = try (reader.take(), reader.take(), reader.take())
  }

  func write(to writer: inout FieldWriter) {
    writer.put(kind, paths, name, excludes, isDryRun, comparesContents, wantsTotal, walk, sync, tuning)
  }
}

extension WalkOptions: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    (followsLinks, staysOnVolume, readsIgnoreFiles) = try (reader.take(), reader.take(), reader.take())
    (namesAccounts, minimumAge) = try (reader.take(), reader.take())
  }

  func write(to writer: inout FieldWriter) {
    writer.put(followsLinks, staysOnVolume, readsIgnoreFiles, namesAccounts, minimumAge)
  }
}

extension TuningWishes: Field {
  /// Added to a level, which may be negative.
  private static let levelOffset = 7

  init(from reader: inout FieldReader) throws(Fault) {
    func take(in range: ClosedRange<Int>) throws(Fault) -> Int? {
      try reader.take(Bool.self) ? try reader.take(in: range) : nil
    }
    (streams, chunkSize) = try (take(in: 0...Limits.streams), take(in: Limits.chunkSizes))
    level = try take(in: 0...19 + Self.levelOffset).map { $0 - Self.levelOffset }
    bytesPerSecond = try take(in: 1...Int.max)
  }

  func write(to writer: inout FieldWriter) {
    writer.put(streams, chunkSize, level.map { $0 + Self.levelOffset }, bytesPerSecond)
  }
}

extension ListedItem: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(reader.take(), reader.take(), size: reader.take(), modified: reader.take())
    failure = try reader.take()
  }

  func write(to writer: inout FieldWriter) { writer.put(path, kind, size, modified, failure) }
}
