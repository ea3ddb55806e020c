package server

// nodeInfo is one node's INFO, or why it could not be had.
type nodeInfo struct {
	addr, text string
	err        error
}

// nodeInfos asks every member, this one first.
func (x *executor) nodeInfos() []nodeInfo {
	s := x.server
	if s.Cluster == nil {
		return []nodeInfo{{addr: s.address(), text: s.info(nil)}}
	}
	defer x.out.UseRESP3(x.out.RESP3())
	x.out.UseRESP3(false) // so that INFO comes as a plain string
	routes, errands := x.courier.broadcast(forwardTimeout, "INFO")
	infos := make([]nodeInfo, len(errands))
	for i := range errands {
		value, err := errands[i].value()
		infos[i] = nodeInfo{routes.Members[i].Addr, string(value.Data), err}
	}
	return infos
}

func nodeStatus(x *executor) error {
	infos := x.nodeInfos()
	x.out.Map(len(infos))
	for _, node := range infos {
		if node.err != nil {
			node.text = formatFields([]field{{"error", node.err.Error()}})
		}
		x.textField(node.addr, node.text)
	}
	return nil
}
