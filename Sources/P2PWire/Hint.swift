import P2PSystem

/// Advice in words that suit any application. The command finds each by its text, also after it has crossed the wire,
/// and names its own options instead. So no two are alike, and a text that changes is lost on older commands.
package enum Hint {
  package static let addToAllowed = "Add it to the listener's allowed peers."
  package static let askForCode = "Ask for the code that the peer shows."
  package static let addToReaders = "Add it to the readers there."
  package static let allowDeleting = "Allow deleting at the receiver."
  package static let allowEmptySnapshot = "Check that its disk is mounted, or allow empty sources."
  package static let allowRemoving = "Allow removing where it is shared."
  package static let checkAddress = "Check the address and the port."
  package static let checkFolder = "Check the folder."
  package static let checkListener = "Is it listening there, and is its port open in the firewall?"
  package static let chooseFolder = "Choose another folder."
  package static let codeUsed = "Have the listener offer a new one."
  package static let codeWithdrawn = "Have a new code offered there."
  package static let forgetName = "To replace that key, first forget the name."
  package static let forgetSome = "Make room by forgetting a peer."
  package static let giveName = "Give it one."
  package static let letSend = "Give it leave to send there."
  package static let listBackups = "Give the path as the list of backups has it."
  package static let listShares = "List what it shares."
  package static let makeKey = "Make a key, and copy its file to the other machines."
  package static let makePath = "Check the path, and that its disk is mounted."
  package static let matchKeys = "Give both ends the same shared key, or neither."
  package static let noCode = "Have a new one offered there."
  package static let noFolderInPeer = "Leave out the user and the folder: the peer chooses where things go."
  package static let pairAtReceiver = "Have the listener offer a code, or give both ends the same shared key."
  package static let pairThere = "Offer a code there, or give both ends the same shared key."
  package static let raiseSizeLimit = "Send less, or raise the receiver's size limit."
  package static let renameOne = "Send one of them under another name, or into another folder."
  package static let shareSomething = "Have it share a folder."
  package static let skipFlushing = "Its volume cannot flush files. The receiver can do without."
  package static let startOver = "Send it again from the start."
  package static let validName = "A name has 1 to \(Name.longest) bytes and no slash."
  package static let resume = "Try again to resume."
  /// What to mend comes before it.
  package static let thenRetry = ", then try again"
  /// The peer's name follows.
  package static let forgetKey = "If you expect this, pair again after forgetting the peer "
}
