import P2PSystem

/// A service that is nearby. All of it is hearsay from the network: it proves no identity and is not safe to print.
package struct Sighting: Hashable, Sendable {
  package let name: String
  /// IPv4 first and link-local last. Never empty.
  package let addresses: [SocketAddress]
  package let info: [String: String]

  package init(name: String, addresses: [SocketAddress], info: [String: String]) {
    (self.name, self.addresses, self.info) = (name, addresses, info)
  }
}

/// Watches the local networks for services of one type until it is stopped or dropped.
package final class Browser: Sendable {
  package enum Event: Equatable, Sendable {
    /// On the first address, and again whenever the sighting changes.
    case found(Sighting)
    case lost(name: String)
    /// Once for each outage, after everything has been reported lost.
    case unavailable(reason: String)
  }

  private let thread: AvahiThread

  /// Never blocks. `onEvent` is called on the browser's own thread.
  ///
  /// With `named`, only that name counts, in any letter case, and what a collision makes of it: `beta #2`. A first
  /// sighting may bear the name as it was asked for, and a later one the name as it is advertised.
  package init(
    serviceType: String, named: String?, interfaces: [String] = [], onEvent: @escaping @Sendable (Event) -> Void
  ) throws {
    let type = try ServiceType(serviceType)
    thread = try AvahiThread()
    let emit = thread.untilStopped(onEvent)
    try thread.start { SurveyJob(type: type, wantedName: named, interfaces: interfaces, emit: emit) }
  }

  deinit { stop() }

  /// Does not wait, so `onEvent` may call it too.
  package func stop() { thread.stop() }
}

/// Asks the questions that a survey needs, and reports how its sightings change.
private struct SurveyJob: AvahiJob {
  let type: ServiceType
  let wantedName: String?
  /// None is all.
  let interfaces: [String]
  let emit: (Browser.Event) -> Void
  var watches: [Question: RecordWatch] = [:]
  var reported: [DomainName: Sighting] = [:]
  var periodicQuery = PeriodicQuery()

  var nextUpdate: Instant { periodicQuery.nextStep }

  mutating func update(_ client: AvahiClient, state: AvahiClient.State) throws(DiscoveryError) {
    periodicQuery.advance(type, on: interfaces, client: client)
    let heardOf = reported.values.map(\.name) + periodicQuery.names
    let survey = Survey(type: type, wantedName: wantedName, heardOf: heardOf, answers: watches.mapValues(\.records))
    report(survey.sightings)
    watches = watches.filter { survey.questions.contains($0.key) }
    for question in survey.questions where watches[question] == nil {
      do {
        watches[question] = try RecordWatch(question, on: interfaces, client: client)
      } catch {
        // The other questions hold names from the network, and one that the daemon refuses must not hide the rest.
        if question.kind == .instances { throw error }
      }
    }
  }

  mutating func disconnect() {
    (watches, periodicQuery) = ([:], PeriodicQuery())
    report([:])
  }

  func report(outage: DiscoveryError) { emit(.unavailable(reason: outage.description)) }

  private mutating func report(_ sightings: [DomainName: Sighting]) {
    for (instance, old) in reported where sightings[instance] == nil { emit(.lost(name: old.name)) }
    for (instance, new) in sightings where reported[instance] != new { emit(.found(new)) }
    reported = sightings
  }
}
