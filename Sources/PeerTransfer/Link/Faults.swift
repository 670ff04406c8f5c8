import P2PDiscovery
import P2PSecurity
import P2PWire

extension SecurityError: FaultConvertible {
  var fault: Fault { Fault(.configuration, message, hint: hint) }
}

extension DiscoveryError: FaultConvertible {
  var fault: Fault { Fault(.invalidArgument, message) }
}
