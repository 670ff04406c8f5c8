import P2PCodec
import P2PSystem
import P2PWire

extension FileIdentity {
  var key: Checksum { [device, inode].map(\.bigEndian).withUnsafeBytes(Checksum.init(of:)) }
}

extension FileStatus {
  /// Differs whenever the file may have changed. It is the same through a network mount of the file.
  package var versionKey: Checksum { key(identity.inode, times: [modified, changed]) }

  /// Shared by the names of one file while its contents stay, even as some of them are removed.
  var linkKey: Checksum { key(identity.inode, identity.device, times: [modified]) }

  private func key(_ numbers: UInt64..., times: [Timestamp]) -> Checksum {
    let times = times.flatMap { [UInt64(bitPattern: $0.seconds), UInt64($0.nanoseconds)] }
    return (numbers + [size] + times).map(\.bigEndian).withUnsafeBytes(Checksum.init(of:))
  }
}
