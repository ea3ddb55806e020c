package proc

// Kill ends the server as a crash would, and keeps its files for Resume.
func (s *Server) Kill() error {
	s.disconnect()
	if err := s.cmd.Process.Kill(); err != nil {
		return err
	}
	<-s.exited
	return nil
}
