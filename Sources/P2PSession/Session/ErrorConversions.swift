import P2PDiscovery
import P2PExchange
import P2PSecurity
import P2PWire

extension SecurityError: FaultConvertible {
  package var fault: Fault { Fault(.configuration, message, hint: hint) }
}

extension DiscoveryError: FaultConvertible {
  package var fault: Fault { Fault(.invalidArgument, description) }
}
