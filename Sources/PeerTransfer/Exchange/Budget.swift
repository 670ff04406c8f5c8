import P2PCodec
import P2PSystem
import P2PWire

/// The process's one allowance of memory. More transfers and streams get thinner slices of it, not more of it.
final class Budget: Sendable {
  static let shared = Budget()

  /// What a receiving stream borrows from the moment it has a chunk's header until the chunk is written.
  final class Workspace {
    let buffer = Buffer(size: Limits.chunkSizes.upperBound)
    let decompressor = Decompressor()
  }

  /// Something that is split evenly among those who hold a ticket.
  final class Share: Sendable {
    final class Ticket: Sendable {
      private let share: Share

      fileprivate init(_ share: Share) {
        self.share = share
        share.holders.withLock { $0 += 1 }
      }

      deinit { share.holders.withLock { $0 -= 1 } }

      var amount: Int { max(share.least, share.whole / share.holders.value) }
    }

    private let whole: Int
    private let least: Int
    private let holders = Locked(0)

    init(_ whole: Int, least: Int) { (self.whole, self.least) = (whole, least) }

    func ticket() -> Ticket { Ticket(self) }
  }

  let workspaces = Pool(Workspace.init)
  let compressors = Pool(Compressor.init)
  /// The weight of unsettled entries; each unit holds about half a KiB. It is also the most that one flush can serve.
  let entries = Share(16_384, least: Int(Limits.initialCredit))
  /// The chunks in the hands of sending streams.
  let chunks = Share(16 << 20, least: Limits.chunkSizes.lowerBound)
  /// The read-ahead of receiving streams. Those that come when it is used up go without.
  let readAhead = Share(8 << 20, least: 0)
  /// The windows of pipes. A window cannot shrink, so its size is fixed when the pipe starts.
  let windows = Share(8 << 20, least: 256 << 10)

  let cores = Machine.cores
  /// One session may not have them all, so that a sender that trickles its chunks holds up no other.
  static let workspaceCount = (inAll: 12, inSession: 8)

  func compressorCount(atLevel level: Int) -> Int { max(1, min(cores, (32 << 20) / Compressor.memory(atLevel: level))) }
}

/// Lends things out in the order in which they were asked for, and makes no more of them than are ever in use at once.
final class Pool<Item>: @unchecked Sendable {
  private struct State {
    var idle: [Item] = []
    var lent = 0
    var nextInLine = 0
    var served = 0
  }

  private let state = Locked(State())
  private let bell = Bell()
  private let make: () -> Item

  init(_ make: @escaping () -> Item) { self.make = make }

  func borrow<Result>(oneOf limit: Int, _ body: (Item) throws -> Result) rethrows -> Result {
    let place = state.withLock { state in
      defer { state.nextInLine += 1 }
      return state.nextInLine
    }
    let item = bell.wait {
      state.withLock { state -> Item? in
        guard state.served == place, state.lent < limit else { return nil }
        state.served += 1
        state.lent += 1
        return state.idle.popLast() ?? make()
      }
    }!
    bell.ring()
    defer {
      state.withLock { state in
        state.idle.append(item)
        state.lent -= 1
      }
      bell.ring()
    }
    return try body(item)
  }
}
