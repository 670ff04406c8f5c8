internal import CAvahi
import P2PSystem

/// The calls of Avahi's client library. An `AvahiClient` exists only if they were found, and every use begins with one.
let avahi: avahi_calls! = {
  var calls = avahi_calls()
  return avahi_load(&calls) ? calls : nil
}()

/// A connection to the Avahi daemon, used by one thread.
///
/// Avahi's callbacks only take notes and call `noteNews`. All else happens between waits, where any call is allowed.
final class AvahiClient {
  enum State { case waitingForDaemon, claimingHostName, running }

  /// Records come in bursts, one message each, and are best looked at together.
  private static let burst = Duration.milliseconds(2)

  private(set) var pointer: OpaquePointer!
  private let poll: OpaquePointer = avahi_simple_poll_new()
  private var firstNews: Instant?

  /// `interruption` becomes readable when `waitForNews` should return.
  init(interruption: Descriptor) throws(DiscoveryError) {
    guard avahi != nil else { throw DiscoveryError("Avahi's client library cannot be loaded") }
    let api: UnsafePointer<AvahiPoll> = avahi_simple_poll_get(poll)
    let context = Unmanaged.passUnretained(self).toOpaque()
    _ = api.pointee.watch_new(
      api, interruption.number, AVAHI_WATCH_IN, { _, _, _, context in AvahiClient.noteNews(context) }, context)
    var error: Int32 = 0
    pointer = avahi.client_new(
      api, AVAHI_CLIENT_NO_FAIL, { _, _, context in AvahiClient.noteNews(context) }, context, &error)
    guard pointer != nil else { throw DiscoveryError(avahi: error) }
    noteNews()
  }

  deinit {
    if let pointer { avahi.client_free(pointer) }
    avahi_simple_poll_free(poll)
  }

  var lastError: DiscoveryError { DiscoveryError(avahi: avahi.client_errno(pointer)) }

  func noteNews() { firstNews = firstNews ?? Instant.now }

  static func noteNews(_ context: UnsafeMutableRawPointer?) {
    Unmanaged<AvahiClient>.fromOpaque(context!).takeUnretainedValue().noteNews()
  }

  /// Throws once the daemon or the bus has gone: only a new client can go on.
  func waitForNews(until deadline: Instant) throws(DiscoveryError) -> State {
    while case let wait = (firstNews.map { $0 + Self.burst } ?? deadline) - .now, wait > .zero {
      guard avahi_simple_poll_iterate(poll, Int32(min(wait, .seconds(3600)) / .milliseconds(1)) + 1) == 0 else {
        throw DiscoveryError(avahi: Int32(AVAHI_ERR_OS))
      }
    }
    firstNews = nil
    switch avahi.client_get_state(pointer) {
    case AVAHI_CLIENT_FAILURE: throw lastError
    case AVAHI_CLIENT_CONNECTING: return .waitingForDaemon
    case AVAHI_CLIENT_S_RUNNING: return .running
    default: return .claimingHostName
    }
  }
}

extension DiscoveryError {
  static let noDaemon = DiscoveryError("the Avahi daemon is not running")

  init(avahi code: Int32) {
    switch Int(code) {
    case AVAHI_ERR_NO_DAEMON, AVAHI_ERR_DISCONNECTED: self = .noDaemon
    default: self.init("Avahi says: " + String(cString: avahi_strerror(code)))
    }
  }
}

extension AvahiIfIndex {
  /// The numbers of these interfaces, or with none named, the one that stands for all.
  static func all(of names: [String]) -> [AvahiIfIndex] {
    names.isEmpty ? [AvahiIfIndex(AVAHI_IF_UNSPEC)] : names.compactMap(Interfaces.index)
  }
}

/// Keeps the present answers to one question, from some interfaces or all.
///
/// Avahi's resolver would give one address of a host, and give up after five seconds.
final class RecordWatch {
  private static let mostRecords = 2048

  /// The oldest first.
  private(set) var records: [Record] = []
  private let client: AvahiClient
  private var pointers: [OpaquePointer] = []

  init(_ question: Question, on interfaces: [String], client: AvahiClient) throws(DiscoveryError) {
    self.client = client
    for interface in AvahiIfIndex.all(of: interfaces) { try ask(question, on: interface) }
  }

  deinit { for pointer in pointers { _ = avahi.record_browser_free(pointer) } }

  private func ask(_ question: Question, on interface: AvahiIfIndex) throws(DiscoveryError) {
    let pointer = avahi.record_browser_new(
      client.pointer, interface, AvahiProtocol(AVAHI_PROTO_UNSPEC), question.name.escaped,
      UInt16(AVAHI_DNS_CLASS_IN), question.kind.rawValue, AVAHI_LOOKUP_USE_MULTICAST,
      { _, interface, transport, event, _, _, _, data, size, _, context in
        let data = Array(UnsafeRawBufferPointer(start: data, count: data == nil ? 0 : size))
        Unmanaged<RecordWatch>.fromOpaque(context!).takeUnretainedValue()
          .note(event, Record(interface: interface, transport: transport, data: data))
      }, Unmanaged.passUnretained(self).toOpaque())
    guard let pointer else { throw client.lastError }
    pointers.append(pointer)
  }

  private func note(_ event: AvahiBrowserEvent, _ record: Record) {
    guard event == AVAHI_BROWSER_NEW || event == AVAHI_BROWSER_REMOVE else { return }
    records.removeAll { $0 == record }
    if event == AVAHI_BROWSER_NEW, records.count < Self.mostRecords { records.append(record) }
    client.noteNews()
  }
}
