"""What must hold with real pods. Each check works in a namespace of its own."""
