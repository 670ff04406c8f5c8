import FoundationEssentials
import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// Resources that have been checked and sorted into transfers: one for all files and folders, and one for each stream.
struct Shipment: Sendable {
  enum Stream {
    case url(URL)
    case descriptor(Int32)
  }

  let options: SendOptions
  let folder: [Name]
  private(set) var files: Walk.Plan?
  private(set) var streams: [(Stream, Name)] = []

  init(_ resources: [Resource], options: SendOptions) throws {
    self.options = options
    guard let folder = (options.folder?.path ?? "").names, folder.count < Limits.depth else {
      throw Fault(
        .invalidArgument, "\"\(options.folder ?? "")\" is not a folder under the receiver's",
        hint: "Give a relative path without \"..\", in under \(Limits.depth) parts of at most \(Name.longest) bytes.")
    }
    self.folder = folder
    var (sources, listed): ([Source], [BytePath]) = ([], [])
    for resource in resources {
      switch resource.origin {
      case .file(let path):
        sources.append(
          try Source(path, as: resource.name, followsLinks: options.followsLinks, from: LinuxHandle.workingFolder))
      case .list(let paths):
        listed += paths
      case .url(let url):
        streams.append((.url(url), try Name(chosen: resource.name ?? Self.name(of: url))))
      case .descriptor(let number):
        streams.append((.descriptor(number), try Name(chosen: resource.name ?? "")))
      }
    }
    let list = try Source.list(listed)
    var taken = Set(list.compactMap(\.names.first))
    for name in sources.compactMap(\.names.first) + streams.map(\.1) where !taken.insert(name).inserted {
      throw Fault(
        .invalidArgument, "two sources are named \"\(name)\"", hint: "Send one of them by itself, with --as or --into.")
    }
    guard !sources.isEmpty || !list.isEmpty || streams.isEmpty else { return }
    files = Walk.Plan(sources: sources + list, prefix: folder, excludes: Excludes(lines: options.excludes.map(\.path)))
  }

  private static func name(of url: URL) throws -> BytePath {
    let source = try Fault.reading("the URL") { try HTTPSource(url: url.absoluteString, timeout: 0) }
    guard let name = HTTPSource.name(of: url.absoluteString) else {
      throw Fault(.invalidArgument, "\(source.shownURL) does not end in a file name", hint: "Give it one with --as.")
    }
    return name
  }

  func proposal(for plan: Walk.Plan) -> Proposal {
    let size = plan.sources.count == 1 && plan.excludes.isEmpty ? plan.sources[0].fileSize : nil
    let names = plan.sources.compactMap { $0.names.first }.reduce(into: [Name]()) { if $0.last != $1 { $0.append($1) } }
    return completed(Proposal(kind: size == nil ? .files : .file, names: names, count: names.count, size: size))
  }

  func proposal(forStream name: Name) -> Proposal { completed(Proposal(kind: .stream, names: [name])) }

  func proposal(for url: URL, named name: Name, head: HTTPSource.Head) -> Proposal {
    var proposal = proposal(forStream: name)
    (proposal.size, proposal.modified) = (head.size, head.modified)
    var address = URLComponents(url: url, resolvingAgainstBaseURL: true)
    address?.user = nil
    address?.password = nil
    proposal.version = head.validator.map { Checksum(of: Array("\(address?.string ?? "") \($0)".utf8)) }
    return proposal
  }

  private func completed(_ proposal: Proposal) -> Proposal {
    var proposal = proposal
    (proposal.folder, proposal.isDryRun, proposal.comparesContents) = (
      folder, options.isDryRun, options.comparesContents
    )
    return proposal
  }
}

extension Fault {
  /// Blames the source for what goes wrong in `body`.
  static func reading<Result>(_ source: String, _ body: () throws -> Result) throws -> Result {
    do {
      return try body()
    } catch let error where error is HTTPError || error is SystemError {
      throw Fault(.source, "the sender cannot read \(source): \(error)")
    }
  }
}
