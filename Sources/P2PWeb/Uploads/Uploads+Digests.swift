import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// How the page proves that the receiver has the bytes of the very file that was picked, where a name, a size and a
/// time could be another's too.
///
/// It asks about one piece at a time, so that each answer comes soon however large the file is. The pieces are fixed,
/// and no digest is ever told, so that nobody can read a file by asking.
extension Uploads {
  /// The page's `P2PCP-Existing`: what it knows of a file that has the upload's name, size and time.
  enum Existing: String {
    case unchecked, same, different

    init?(of request: Request) { self.init(rawValue: request["P2PCP-Existing"] ?? "") }
  }

  /// `POST tus/ID` with `P2PCP-SHA256`. It is about the existing file while that is unchecked, and otherwise about an
  /// upload that lacks only its last byte. Such an upload starts again if it differs.
  func comparePiece(of id: UploadID, with digest: String, for request: Request) throws -> Response {
    guard let batch = try batch(of: request), let start = try request.number("Upload-Offset"), start < id.size,
      start.isMultiple(of: WebLimits.provenPiece)
    else { throw Refusal(.badRequest, "A digest needs a batch, and the Upload-Offset at which its piece starts.") }
    func piece(endingBy end: UInt64) -> Range<UInt64> { start..<min(start + WebLimits.provenPiece, end) }

    let isSame: Bool
    if Existing(of: request) == .unchecked {
      isSame = try onDisk(for: request, in: batch.web) { timer in
        guard inbox.hasLookalike(of: id) else { return false }
        return (try? Self.digest(of: piece(endingBy: id.size), in: inbox.open(existingAt: id.plan), timer)) == digest
      }
    } else {
      guard let upload = try find(id, for: request) else { throw Self.outOfStep(request, at: id.size) }
      let kept = try upload.progress()
      guard kept == id.size - 1 else { throw Self.outOfStep(request, at: kept) }
      isSame = try onDisk(for: request, in: batch.web) { timer in
        (try? inbox.keptPart(of: id.plan).map { try Self.digest(of: piece(endingBy: kept), in: $0.file, timer) })
          == digest
      }
      if !isSame { try upload.startAgain() }
    }
    return Response(.noContent, ["P2PCP-Same": "\(isSame)"])
  }

  /// SHA-256, in hex.
  private static func digest(of range: Range<UInt64>, in file: any Handle, _ timer: DiskTimer) throws -> String {
    let (digest, buffer) = (SHA256(), Buffer(size: WebLimits.block))
    try FileScanner(of: file, buffer: buffer, noteProgress: timer.noteProgress).readAll(in: range, digest.update)
    return digest.finish().bytes.hex
  }
}
