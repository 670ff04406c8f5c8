import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Walks a folder into a ZIP archive, as fast as the browser takes it.
final class ZipStream: ResponseStream {
  private let walk: Walk
  private let folders: FolderCache
  private let web: WebTransfer
  private let timer: DiskTimer
  private let zip: ZipWriter
  private let block = Buffer(size: WebLimits.block)
  private var current: (reader: VersionReader, path: BytePath, size: UInt64)?
  /// A browser gets no summary and no exit code, so the archive itself says what it lacks.
  private var omissions: [String] = []
  private var isFinished = false

  private static let omissionsName: BytePath = "NOT INCLUDED.txt"
  private static let mostOmissions = 1000

  init(_ plan: Walk.Plan, for web: WebTransfer, timer: DiskTimer) throws {
    (folders, self.timer) = (plan.makeFolderCache(), timer)
    (walk, self.web, zip) = (Walk(plan, folders: folders), web, try ZipWriter())
  }

  func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    // Headers and small files gather, so that they do not each take a TLS record.
    if zip.output.count == 0 { while zip.output.count < buffer.count, !isFinished { try advance() } }
    return zip.output.move(to: buffer)
  }

  private func noteProgress() throws {
    try timer.noteProgress()
    try web.transfer.throwIfOver()
  }

  private func settle(_ path: BytePath, as outcome: Outcome, size: UInt64) {
    timer.pausing { web.settle(path, as: outcome, size: size) }
  }

  private func advance() throws {
    try noteProgress()
    if let (reader, path, size) = current {
      let count = try reader.fill(block.bytes)
      guard count == 0 else { return zip.write(block.prefix(count).readOnly) }
      settle(path, as: .transferred, size: size)
      current = nil
    }
    guard let step = try walk.next(noteProgress: noteProgress) else { return finish() }
    guard let path = step.entry.name.map(step.folder.path) else { return }
    switch step.entry {
    case .folder(_, let attributes?):
      if let entry = entry(path, .folder, attributes) { zip.add(entry) }
    case .link(_, let target, let modified):
      guard let entry = entry(path, .link, Attributes(mode: 0o777, modified: modified)) else { return }
      zip.add(entry, holding: Array(target.bytes))
      settle(path, as: .transferred, size: 0)
    case .omitted(_, let outcome):
      omit(path, outcome)
    default:
      if let file = step.file { try add(file, in: step.folder, at: path) }
    }
  }

  /// Opens the file before its header is written, after which it could no longer be left out.
  private func add(_ listed: SourceFile, in folder: FolderNode, at path: BytePath) throws {
    do {
      let file = try listed.currentForOneReading(through: folders, noteProgress: timer.noteProgress)
      let size = file.status.size
      guard let entry = entry(path, .file, Attributes(file.status)) else { return }
      zip.begin(entry, size: size)
      current = (
        VersionReader(file, as: path, range: 0..<size, through: folders, noteProgress: timer.noteProgress), path, size
      )
    } catch let failure as SourceFile.ReadFailure {
      omit(path, try folders.outcome(of: failure, in: folder, isNamed: false))
    }
  }

  /// Nil for one that has to be left out.
  private func entry(_ path: BytePath, _ kind: ZipEntry.Kind, _ attributes: Attributes) -> ZipEntry? {
    let entry = ZipEntry(path, kind, attributes)
    if entry == nil { omit(path, .failed("its path is too long for a ZIP archive")) }
    return entry
  }

  private func omit(_ path: BytePath, _ outcome: Outcome) {
    settle(path, as: outcome, size: 0)
    guard case .failed(let reason) = outcome, omissions.count <= Self.mostOmissions else { return }
    let (text, half) = (path.description, WebLimits.path / 2)
    let shown = text.count > WebLimits.path ? "\(text.prefix(half))…\(text.suffix(half))" : text
    omissions.append(omissions.count < Self.mostOmissions ? "\(shown): \(reason)\n" : "and more\n")
  }

  private func finish() {
    if !omissions.isEmpty, let entry = ZipEntry(Self.omissionsName, .file, Attributes(mode: 0o644, modified: .now)) {
      zip.add(entry, holding: Array(omissions.joined().utf8))
    }
    zip.finish()
    isFinished = true
  }
}
