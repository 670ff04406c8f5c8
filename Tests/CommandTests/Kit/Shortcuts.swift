import TestSupport

extension Site {
  /// One `send`, to a receiver that is started for it.
  func transfer(_ arguments: [any Argument], receiving options: [String] = []) async throws -> Child.Outcome {
    let receiver = try await receiver(options)
    defer { receiver.process.kill() }
    return try await send(arguments, to: receiver.address).run()
  }

  /// Writes files that each hold their own path.
  func write(_ paths: String...) throws { for path in paths { try files.write(path, path) } }

  /// Waits until the receiver has flushed so much of an unfinished file, and returns how much it has.
  @discardableResult
  func waitForKeptBytes(atLeast least: Int) async throws -> Int {
    try await eventually("\(least) kept bytes") {
      let kept = try await p2pcp(["partials", "--json", "--dir", "inbox"]).run().events("partial")
      if let most = kept.compactMap({ $0.number("kept_bytes") }).max(), most >= least { return most }
      try await Task.sleep(for: .milliseconds(200))
      return nil
    }
  }
}

extension Command {
  func setting(_ variable: String, to value: String?) -> Command { with { $0.environment[variable] = value } }

  /// The one line that a successful run prints.
  func line() async throws -> String { String(try await check().dropLast()) }
}

extension LabHost {
  func p2pcp(_ arguments: any Argument...) -> Command { command(.p2pcp(arguments)) }

  /// `recv --json` into `inbox` in the home folder, on the usual port.
  func receiver(_ options: String...) async throws -> Receiver {
    try await Receiver(command(.p2pcp(["recv", "--json", "--dir", "inbox"] + options)))
  }

  /// Replaces the rules, in the words of nft, for packets that come in.
  func firewall(_ rules: String...) async throws {
    let chain = "chain input { type filter hook input priority 0; \(rules.joined(separator: "; ")); }"
    try await shell("nft 'flush ruleset; table inet firewall { \(chain); }'")
  }

  /// Lets this host send to another without a code.
  func befriend(_ other: LabHost) async throws {
    for (truster, trusted) in [(self, other), (other, self)] {
      try await truster.p2pcp("trust", trusted.p2pcp("id").line(), "--name", trusted.name).check()
    }
  }
}
