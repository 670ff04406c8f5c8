import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// A file whose bytes come in order, as from a pipe or a browser: what its sender and the `OrderedWriter` share.
package final class OrderedFile: Sendable {
  package struct Plan: Sendable {
    /// The whole way from the receiver's folder.
    package let names: [Name]
    package let size: UInt64?
    /// What has no time of its own counts as made just now.
    let modified: Timestamp?
    /// Present if the source can start again at any offset. Only then is an unfinished file worth keeping.
    package let version: Checksum?
    /// A file that has the same size and time is not taken for the same.
    package var comparesContents = false
    /// As in `Decision.Situation.Arrival`.
    package var isComparedLater = false
    /// False if its sender goes on meanwhile, so that it can share its flush with later files.
    package var isAwaited = true
    /// If set, it replaces only the file with this `condition(for:)`.
    package var condition: [UInt8]?

    package init(_ names: [Name], size: UInt64?, modified: Timestamp?, version: Checksum?) {
      (self.names, self.size, self.modified, self.version) = (names, size, modified, size == nil ? nil : version)
    }

    package var path: BytePath { BytePath(names) }

    package var entries: [Entry] {
      let attributes = Attributes(mode: 0o600, modified: modified ?? .now)
      let info = FileInfo(attributes: attributes, size: size ?? 0, version: version, isSparse: false)
      return Entry.enclosing([.file(names[names.count - 1], info)], in: names.dropLast())
    }

    /// Whether a file counts as this one without a look at its contents.
    package func isMet(by existing: FileStatus?) -> Bool { situation(over: existing).equalsReference }

    package static func condition(for file: FileStatus?) -> [UInt8] { file?.versionKey.bytes ?? [] }

    func situation(over existing: FileStatus?) -> Decision.Situation {
      Decision.Situation(
        size: size, modified: modified, arrival: .inOrder(isComparedLater: isComparedLater), occupant: existing,
        reference: existing, likeness: comparesContents ? .inDoubt : .bySizeAndTime)
    }
  }

  struct State {
    var plan: Plan
    var input: StreamReceiver?
    var savedLength: UInt64?
    var withdrawal: (outcome: Outcome, keepsPart: Bool)?
  }

  package static let conditionFailed = Outcome.failed(
    "the file there has changed, and the upload was meant to replace only what it was")

  let state: Locked<State>
  private let signal: WorkSignal
  private let onStart: @Sendable (OrderedFile, UInt64) -> Void

  /// `onStart` hears how much an earlier run has brought, unless the file is settled without its bytes.
  package init(_ plan: Plan, for receiver: FileReceiver, onStart: @escaping @Sendable (OrderedFile, UInt64) -> Void) {
    (state, signal, self.onStart) = (Locked(State(plan: plan)), receiver.writerSignal, onStart)
  }

  package var plan: Plan { state.withLock { $0.plan } }
  var withdrawal: (outcome: Outcome, keepsPart: Bool)? { state.withLock { $0.withdrawal } }

  /// How many bytes it has, all of which would outlast a crash. Nil until it has started, and while it is being fed.
  package var savedLength: UInt64? { state.withLock { $0.savedLength } }

  /// Only while it has a `savedLength`, and from no further than that: bytes that come again are compared, and replace
  /// all from there on if they differ. When the input ends, the file is whole if it has its size or has none.
  package func feed(_ input: StreamReceiver) {
    state.withLock { ($0.input, $0.savedLength) = (input, nil) }
    wake()
  }

  package func require(_ condition: [UInt8]?) { state.withLock { $0.plan.condition = $0.plan.condition ?? condition } }

  /// Has it settled with this outcome, unless it is whole already.
  package func withdraw(as outcome: Outcome, keepingPart: Bool) {
    state.withLock { $0.withdrawal = $0.withdrawal ?? (outcome, keepingPart) }
    wake()
  }

  package var wake: @Sendable () -> Void { signal.changes.notify }

  func start(at offset: UInt64) {
    state.withLock { $0.savedLength = offset }
    onStart(self, offset)
  }
}

extension Entry {
  /// Between folders that are made if they are missing, and never changed.
  package static func enclosing(_ entries: [Entry], in way: ArraySlice<Name>) -> [Entry] {
    way.map { .folder($0, nil) } + entries + way.map { _ in .endOfFolder }
  }
}
