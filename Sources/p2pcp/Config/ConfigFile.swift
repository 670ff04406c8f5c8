import P2PSecurity
import P2PSystem
import PeerTransfer

/// The config file: sections of long options, one a line. All of it is checked, whichever command runs.
struct ConfigFile {
  private static let version = 1
  private static let largest = 1 << 20

  private let name: String
  /// Those that have a section.
  private let commands: [Command]

  init(named name: String, for commands: [Command]) {
    (self.name, self.commands) = (name, commands.filter(\.hasSection))
  }

  func settings(in text: [UInt8]) throws(Failure) -> [Setting] {
    guard text.count <= Self.largest else { throw .usage("\(name) is larger than \(Self.largest.asSize)") }
    let lines: TextLines
    do { lines = try TextLines(text) } catch { throw .usage("\(name): \(error)", hint: TextLines.HoldsNUL.hint) }
    var (section, settings): (Setting.Section?, [Setting]) = (nil, [])
    for (number, text) in lines {
      let place = "\(name), line \(number)"
      do throws(Failure) {
        switch try ConfigLine(text) {
        case .nothing: break
        case .version(let version): try check(version)
        case .section(let kind, let name):
          section = try self.section(kind, name)
          if kind == "peer" { settings.append(Setting(section: .peer(name), name: "", value: "", place: place)) }
        case .option(let name, let value): settings.append(try setting(name, value, in: section, at: place))
        }
      } catch {
        throw error.located(at: place)
      }
    }
    return settings
  }

  private func check(_ version: Int) throws(Failure) {
    guard version != Self.version else { return }
    throw .usage("this p2pcp reads version \(Self.version) of the file, and not \(version)", hint: "Upgrade p2pcp.")
  }

  private func section(_ kind: String, _ name: String) throws(Failure) -> Setting.Section {
    if kind == "peer" {
      guard !name.isEmpty else { throw .usage("[peer] needs a name", hint: "Write it as after --to: [peer beta].") }
      return .peer(name)
    }
    let names = commands.map(\.name)
    if names.contains(kind), name.isEmpty { return .command(kind) }
    let guess =
      ["receive": "recv", "receiver": "recv", "sender": "send"][kind] ?? nearest(to: kind, among: names + ["peer"])
    throw .usage(
      "there is no section [\(printable("\(kind) \(name)".trimmed.utf8.prefix(80)))]",
      hint: guess.map { "Did you mean [\($0 == "peer" ? "peer NAME" : $0)]?" }
        ?? "The sections are \(names.map { "[\($0)]" }.joined(separator: ", ")) and [peer NAME].")
  }

  private func setting(_ name: String, _ typed: ConfigLine.Value, in section: Setting.Section?, at place: String)
    throws(Failure) -> Setting
  {
    guard name != "host" else {
      throw .usage("there is no option host", hint: "A peer's section starts with [peer NAME].")
    }
    guard let section else {
      throw .usage("\(name) comes before any section", hint: homes(of: name) ?? "Start with one, such as [recv].")
    }
    if case .peer = section, ["port", "address", "hostname"].contains(name) {
      throw .usage(
        "a peer's \(name) is not set here", hint: "Send to HOST:PORT once. After that, its paired name is enough.")
    }
    let options = options(in: section)
    guard let option = options.first(where: { $0.name == name }) else {
      let title = if case .command(let command) = section { command } else { "peer" }
      let guess =
        options.first { $0.letter.map(String.init) == name || $0.name == "no-" + name }?.name
        ?? nearest(to: name, among: options.map(\.name))
      throw .usage(
        "[\(title)] has no option \(name)",
        hint: homes(of: name) ?? guess.map { "Did you mean \($0)?" }
          ?? "`p2pcp help \(title == "peer" ? "send" : title)` lists the options.")
    }
    let value = try typed.read(for: option)
    try option.checkFitsConfig(value)
    return Setting(section: section, name: name, value: value, place: place)
  }

  private func options(in section: Setting.Section) -> [Option] {
    if case .command(let name) = section { return commands.filter { $0.name == name }.flatMap(\.options) }
    let aboutAll: [Option] = [.to, .peersFrom, .source, .noForward, .quiet, .verbose, .json]
    return commands.filter { $0.options.contains(.ssh) }.flatMap(\.options).filter { !aboutAll.contains($0) }
  }

  private func homes(of option: String) -> String? {
    let names = commands.filter { $0.options.contains { $0.name == option } }.map { "[\($0.name)]" }
    return names.isEmpty ? nil : "It belongs under \(names.joined(separator: " or "))."
  }

  /// Nil if the usual file is wanted and is not there. It blocks.
  fileprivate static func read(_ named: BytePath?) throws(Failure) -> (path: BytePath, text: [UInt8])? {
    let disk = LinuxHandle.workingFolder
    // With a key file, a script needs no home folder that it can enter.
    guard let path = named ?? (try? Home(path: nil).path.appending("config")).flatMap({ $0.exists ? $0 : nil }) else {
      return nil
    }
    do {
      let (file, buffer) = (try Descriptor(reading: path), Buffer(size: largest + 1))
      guard try disk.status(of: path, following: true)?.node?.kind != .fifo else {
        throw Failure.usage("it is a pipe, which cannot be read again")
      }
      return (path, Array(buffer.prefix(try file.fill(buffer.bytes))))
    } catch {
      throw .usage(
        "cannot read the config file \(path): \(Failure(error).message)",
        hint: "An empty one, or --no-config, sets nothing.")
    }
  }
}

extension Option {
  fileprivate func checkFitsConfig(_ value: BytePath) throws(Failure) {
    let rights = self == .allow ? value.description.lowercased().split(separator: ",").map(\.trimmed) : []
    let deleting = [Right.delete, .remove].map(\.rawValue).first(where: rights.contains)
    guard deleting == nil, lasting != .deletes else {
      throw .usage(
        "\(name)\(deleting.map { " " + $0 } ?? "") can delete files, and so is refused in a config file",
        hint: "Give it on the command line.")
    }
    guard lasting == .may else {
      throw .usage("\(name) cannot be set in a config file", hint: "Give it on the command line.")
    }
    guard completion == .file || completion == .folder, !value.isAbsolute, value.expandingHome == value else { return }
    throw .usage(
      "\"\(value)\" is not an absolute path",
      hint: "Start it with / or ~/. Variables are not expanded.")
  }
}

extension Arguments {
  /// With the options of the config file as it is now, if the command takes one. It blocks.
  func readingConfig(for commands: [Command]) throws(Failure) -> Arguments {
    guard options.contains(.config), last(of: [.config, .noConfig]) != .noConfig else { return self }
    var arguments = self
    // A file that has gone since the last reading would take its restrictions along.
    guard let (path, text) = try ConfigFile.read(configFile ?? path(.config)) else { return self }
    (arguments.configFile, arguments.settings) = (
      path, try ConfigFile(named: "\(path)", for: commands).settings(in: text)
    )
    if arguments.hasPeerSections { arguments.pairedPeers = (try? PairedPeer.all()) ?? [] }
    return arguments.configured()
  }
}
