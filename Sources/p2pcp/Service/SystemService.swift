import P2PSecurity
import P2PSystem
import PeerTransfer

/// The receiver that runs under an account of its own, as `p2pcp.service` of the system.
enum SystemService {
  /// The account's home folder, as in the unit.
  private static let folder: BytePath = "/var/lib/p2pcp"

  static var hasRun: Bool { folder.exists }

  /// Makes root's command one of the service's account, unless root has named a home, or uses p2pcp itself and more
  /// actively. Root gives up its rights for that, so nothing in the account's folder can mislead it.
  ///
  /// Must come before the first thread starts.
  static func standIn() throws(Failure) -> Bool {
    guard Accounts.user == 0, ["P2PCP_HOME", "XDG_CONFIG_HOME"].allSatisfy({ Machine.environment($0) == nil }),
      Machine.environment("SUDO_USER") != nil || Set(Machine.homes).count == 1,
      let account = try? LinuxHandle.workingFolder.status(of: folder, following: true), account.owner != 0,
      let own = try? Home(path: nil),
      let service = try? Home(path: Home.usualPath(environment: { _ in nil }, userHome: folder))
    else { return false }
    func isListening(_ home: Home) -> Bool { !StatusSocket.connect(in: home).isEmpty }
    guard !isListening(own), isListening(service) || !own.hasIdentity else { return false }
    do { try ThisProcess.become(user: account.owner, group: account.group, home: folder) } catch {
      throw Failure(.configuration, "cannot act for the system service: \(error)")
    }
    return true
  }
}
