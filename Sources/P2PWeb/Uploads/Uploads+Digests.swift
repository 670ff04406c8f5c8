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
        let found = try? inbox.digest(of: piece(endingBy: id.size), timer) { try $0.open(existingAt: id.plan) }
        return found == digest
      }
    } else {
      guard let upload = try find(id, for: request) else { throw Self.outOfStep(request, at: id.size) }
      isSame = try upload.use(for: request.connection) { upload in
        let kept = try upload.progress()
        guard kept == id.size - 1 else { throw Self.outOfStep(request, at: kept) }
        return try upload.startAgain(unless: {
          try inbox.digest(of: piece(endingBy: kept), upload.timer) { try $0.open(partOf: id.plan) } == digest
        })
      }
    }
    return Response(.noContent, ["P2PCP-Same": "\(isSame)"])
  }
}
