import P2PCodec
import P2PSystem
import P2PWire

/// What the frames in `Fixtures/Wire` mean.
enum StoredFrames {
  static let handshake: [String: Handshake] = [
    "hello-stranger": .hello([], .stranger),
    "hello-pinned-key": .hello([], .pinnedKey),
    "hello-shared-key": .hello([], .sharedKey(share: share)),
    "hello-code": .hello([], .code(share: share)),
    "hello-member-control": .hello([], .member(session: share, proof: proof, .control(framesReceived: 300))),
    "hello-member-stream": .hello([], .member(session: share, proof: proof, .stream(3, diallerSends: true))),
    "hello-every-feature": .hello(Features(rawValue: Limits.number - 1), .pinnedKey),
    "hello-last-feature": .hello(Features(rawValue: 1 << 63), .pinnedKey),
    "hello-neighbour": .hello(Features(rawValue: 1 << 4), .neighbour(shelf: share, holder: 3, proof: proof)),
    "challenge": .challenge([], share: share, tag: tag, admits: true),
    "introduction": .introduction(tag: tag, name: "Zoë", context: [1, 2]),
    "waiting": .waiting,
    "admitted": .admitted([], name: "beta"),
    "joined": .joined(proof: proof, framesReceived: 300),
    "refused": .refused(fault(.notTrusted), isPairingOpen: true),
    "hello-invitation": .hello([], .invitation),
    "commitment": .commitment(proof),
    "disclosure": .disclosure(share),
    "agreed": .agreed,
    "both-ways": .bothWays(true),
    "hello-member-meeting": .hello([], .member(session: share, proof: proof, .meeting(DirectWays(punching: [far])))),
    "ways": .ways(DirectWays(listening: [far], punching: [SocketAddress(host: "2001:db8::1", port: 1)!])),
  ]

  static let relay: [String: RelayFrame] = [
    "wait": .wait(proof: proof, salt: salt, doors: [.receiver, .sharer]), "waiting": .waiting(proof: proof),
    "ping": .ping, "visit": .visit(room: "7k2m-9xq4-tb8w", .sharer), "call": .call(ticket: share, visitor: far),
    "answer": .answer(ticket: share), "joined": .joined(salt: salt, seen: far), "refused": .refused(.nobodyWaits),
  ]

  private static let far = SocketAddress(host: "192.0.2.1", port: 7878)!
  private static let salt = Array(UInt8(0)..<16)

  static let data: [String: DataFrame] = [
    "idle": .idle,
    "chunk": .chunk(ChunkHeader(serial: 300, transfer: 2, extents: extents, checksum: checksum, wireSize: 200)),
    "piece": .chunk(header(ofPiece: 9)),
  ]

  static let neighbour: [String: NeighbourFrame] = [
    "ask": .ask([9, 300]), "piece": .piece(9, size: 256 << 10), "idle": .idle,
  ]

  static var control: [String: ControlFrame] {
    var frames = session.merging(forwarding) { $1 }
    for (name, message) in fromSender { frames[name] = .toReceiver(2, message) }
    for (name, message) in fromReceiver { frames[name] = .toSender(2, message) }
    for (name, frame) in transients { frames[name] = .transient(frame) }
    return frames
  }

  private static let transients: [String: Transient] = [
    "clock": .clock(reading: .seconds(1), stamp: .milliseconds(500)),
    "datagram-port": .datagramPort(7878),
    "datagram-shake": .datagramHandshake([1, 2]),
    "probe": .probe,
    "probe-answer": .probeAnswer,
    "best-effort": .message(stamp: .milliseconds(500), [1, 2]),
    "value": .value(stamp: .milliseconds(500), serial: 300, key: [0x6B], [1, 2]),
    "value-taken": .valueTaken(serial: 300, key: [0x6B]),
  ]

  private static let session: [String: ControlFrame] = [
    "heartbeat": .heartbeat(Heartbeat(framesReceived: 300, diskStall: .milliseconds(500), load: load)),
    "chunk": .chunk(
      ChunkHeader(
        serial: 300, transfer: 2, extents: [Extent(attempt, 0..<3, .sealed)], checksum: Checksum(of: [97, 98, 99]),
        wireSize: 3), payload: [97, 98, 99]),
    "received": .received([0, 128, Limits.number]),
    "need-streams": .needStreams(8),
    "stream-lost": .streamLost(3),
    "message": .message([1, 2]),
    "messages-read": .messagesRead(300),
    "request": .toSharer(2, .request(request)),
    "request-guarded": .toSharer(2, .request(with(request) { $0.safeguards = safeguards })),
    "request-verification": .toSharer(2, .request(with(request) { $0.sync.aim = .verification })),
    "removal": .toReader(2, .removal(of: "a/b", size: 300, objection: nil)),
    "removal-refused": .toReader(2, .removal(of: "a/b", size: 300, objection: .skipped("no"))),
    "page-read": .toSharer(2, .pageRead),
    "cancel": .toSharer(2, .cancel),
    "page": .toReader(2, .page([ListedItem("a/b", .link, size: 300, modified: time)])),
    "end-of-answer": .toReader(2, .end(fault(.source))),
    "room": .room("7k2m-9xq4-tb8w"),
    "addresses": .addresses(
      Announcement(
        port: 7878,
        addresses: [.init(IPAddress("192.0.2.1")!, interface: 2), .init(IPAddress("fe80::1")!, interface: 3)])),
    "goodbye": .goodbye(nil),
    "goodbye-fault": .goodbye(fault(.displaced)),
  ]

  private static let forwarding: [String: ControlFrame] = [
    "introduce": .toForwarder(
      2,
      .introduce(Neighbour(number: 5, host: "::1", port: 7878, ticket: Ticket(shelf: share, holder: 3, secret: proof)))),
    "fetch": .toForwarder(2, .fetch(9, from: 5, header(ofPiece: nil), digest, oldest: 4)),
    "cancel-pieces": .toForwarder(2, .cancel([9, 300])),
    "release": .toForwarder(2, .release),
    "available": .fromForwarder(2, .available(ShelfAccess(shelf: share, key: proof, port: 7878))),
    "holds": .fromForwarder(2, .holds(9, isForwarded: true)),
    "neighbour-failed": .fromForwarder(2, .failed(neighbour: 5, .altered)),
  ]

  private static let fromSender: [String: SenderMessage] = [
    "offer-files": offer(Proposal(kind: .files, names: [a, b], count: 9)) { $0.isDryRun = true },
    "offer-file": offer(Proposal(kind: .file, names: [a], size: 300)) { $0.comparesContents = true },
    "offer-stream": offer(Proposal(kind: .stream, names: [a])) {
      ($0.folder, $0.modified, $0.version) = ([b], time, checksum)
    },
    "offer-context": offer(Proposal(kind: .stream, names: [a])) { $0.context = [1, 2] },
    "offer-extended": offer(Proposal(kind: .files, names: [a])) { ($0.request, $0.sync) = (3, sync) },
    "offer-guarded": offer(Proposal(kind: .files, names: [a])) { ($0.time, $0.safeguards) = (time, safeguards) },
    "offer-snapshot": offer(Proposal(kind: .files, names: [a])) {
      ($0.time, $0.sync.aim) = (time, .snapshot(keeping: KeepRules(last: 3, daily: 7, weekly: 4, monthly: 300)))
      $0.sourceKeys = [checksum]
    },
    "offer-round": offer(Proposal(kind: .files, names: [a])) { ($0.time, $0.run) = (time, checksum) },
    "entries-round": .entries([.note(.changesOnly), .note(.renamed(old: "a/b", new: "b"))]),
    "entries-guarded": .entries([
      .note(.seenAs(path: "a/b", areHidden: true)), .note(.original(b)),
      .extended(.file(a, with(info) { $0.changed = time }), block: with(Extras()) { $0.mayBeView = true }.block),
    ]),
    "revise-guarded": .revise(attempt, with(info) { ($0.changed, $0.isAnotherFile) = (time, true) }),
    "entries-source": .entries([
      .note(
        .source(
          place: Checksum(high: 1, low: 2), identity: Checksum(high: 3, low: 4), selection: Checksum(high: 5, low: 6)))
    ]),
    "entries-contents": .entries([.note(.contents(of: Attributes(mode: 0o700, modified: time)))]),
    "entries-left-out": .entries([.note(.leftOutFolder(b))]),
    "looked-for": .lookedFor(isAbsent: true),
    "entries-notes": .entries([
      .note(.top(depth: 1)), .note(.patterns([97, 0], isIgnoreFile: true)), .note(.unlisted), .note(.leftOut(b)),
    ]),
    "entries-archive": .entries([
      .extended(
        .special(a, Attributes(mode: 0o644, modified: time), SpecialNode(.characterDevice, device: 259)),
        block: extras.block)
    ]),
    "entries-folders": .entries([
      .folder(a, nil), .folder(b, Attributes(mode: 0o1777, modified: time)), .endOfFolder, .endOfFolder,
    ]),
    "entries-file": .entries([.file(Name(BytePath([0xE9] as [UInt8]))!, info)]),
    "entries-extended": .entries([.extended(.folder(a, nil), block: [7, 8])]),
    "entries-link": .entries([.link(a, target: "../b", modified: Timestamp(seconds: -1, nanoseconds: 5))]),
    "entries-omitted": .entries([.omitted(a, .skipped("no"))]),
    "end-of-entries": .endOfEntries,
    "total": .total(bytes: 300, files: 9),
    "commit": .commit(attempt, nil),
    "commit-digest": .commit(attempt, digest),
    "revise": .revise(attempt, info),
    "withdraw": .withdraw(7, .failed("no")),
    "digest": .digest(attempt, digest),
    "blocks": .blocks(attempt, [Block(range: range, digest: digest)], isLast: true),
    "end-of-stream": .endOfStream(size: 300),
    "bottleneck": .bottleneck(.destination),
    "sender-abort": .abort(fault(.source)),
  ]

  private static let fromReceiver: [String: ReceiverMessage] = [
    "credit": .credit(1024),
    "accept-in-order": .acceptInOrder(from: 300, window: 1 << 20),
    "want": .want([Extent(attempt, range)]),
    "ask-commit": .ask(attempt, .commit),
    "ask-retry": .ask(attempt, .retry),
    "ask-digest": .ask(attempt, .digest),
    "ask-blocks": .ask(attempt, .blocks(range, scale: 15)),
    "settled": .settled(zip(0..., outcomes).map { Settlement($0, $1) }),
    "settled-guarded": .settled([
      Settlement(0, .replaced(backup: BackupPlace(b, in: "a", depth: 1))), Settlement(1, .renamed(to: b, isNew: true)),
      Settlement(2, .corrected("no")),
    ]),
    "settled-differences": .settled([
      Settlement(0, .differs(.missing, "no")), Settlement(1, .differs(.attributes, "no")),
    ]),
    "snapshot": .snapshot(b),
    "look-for": .lookFor(b, beside: 7),
    "spared": .alreadyPresent(300),
    "consumed": .consumed(300),
    "finished": .finished(Receipt(isDurable: true, resumedBytes: 300)),
    "late": .late([LateResult("a/b", .deleted, size: 300)]),
    "remarks": .remarks(reusedBytes: 300, notKept: [.owners, .folderModes]),
    "receiver-abort": .abort(fault(.destination)),
  ]

  private static let share = [UInt8](repeating: 0xAA, count: 32)
  private static let proof = [UInt8](repeating: 0xBB, count: 32)
  private static let tag = [UInt8](repeating: 0xCC, count: 64)
  private static let (a, b) = (Name(known: "a"), Name(known: "b"))
  private static let attempt = Attempt(entry: 7, number: 1)
  private static let range: Range<UInt64> = 65_536..<65_836
  private static let time = Timestamp(seconds: 1_700_000_000, nanoseconds: 123_456_789)
  private static let checksum = Checksum(high: 0x0001_0203_0405_0607, low: 0x0809_0A0B_0C0D_0E0F)
  private static let digest = [UInt8](0..<32).withUnsafeBytes { Digest($0) }
  private static let info = FileInfo(
    attributes: Attributes(mode: 0o644, modified: time), size: 5 << 30, version: checksum, isSparse: true)
  private static let extents = [
    Extent(attempt, range), Extent(Attempt(entry: 8), 0..<5, .sealed),
    Extent(Attempt(entry: 9, number: 2), 0..<1 << 40, .hole),
  ]
  private static let outcomes: [Outcome] = [
    .transferred, .replaced(backup: BackupPlace(b)), .unchanged, .skipped("no"), .conflict, .failed("no"), .passed,
  ]

  private static var sync: SyncOptions {
    var sync = SyncOptions()
    (sync.deletes, sync.mostDeletions, sync.keepsNewer) = (true, 300, true)
    return sync
  }

  private static let safeguards = with(Safeguards()) { ($0.allowsEmpty, $0.isTypedForRsync) = (true, true) }

  private static var request: ReadRequest {
    var request = ReadRequest(.fetchListed, ["a/b"])
    (request.excludes, request.comparesContents, request.sync) = (["*"], true, sync)
    (request.walk.minimumAge, request.tuning.streams, request.tuning.level) = (.milliseconds(500), 8, -1)
    return request
  }

  private static var extras: Extras {
    var (extras, ownership) = (Extras(), Ownership(owner: 300, group: 5, mode: 0o4755))
    (ownership.attributes, ownership.accounts) = ([.init("user.a", [7])], [.init(5, isGroup: true, name: b)])
    (extras.ownership, extras.hardLinkGroup) = (ownership, Extras.HardLinkGroup(key: checksum, count: 2))
    return extras
  }

  private static var load: Load {
    var load = Load()
    (load[.link], load[.disk], load[.processor]) = (.seconds(1), .seconds(2), .milliseconds(250))
    return load
  }

  private static func header(ofPiece piece: PieceID?) -> ChunkHeader {
    var header = ChunkHeader(serial: 300, transfer: 2, extents: [extents[0]], checksum: checksum, wireSize: 200)
    header.piece = piece
    return header
  }

  private static func fault(_ code: Fault.Code) -> Fault { Fault(code, "no", hint: "try") }

  private static func offer(_ proposal: Proposal, _ change: (inout Proposal) -> Void) -> SenderMessage {
    .offer(with(proposal, change))
  }

  private static func with<Value>(_ value: Value, _ change: (inout Value) -> Void) -> Value {
    var value = value
    change(&value)
    return value
  }
}
