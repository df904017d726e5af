"""A throwaway stack on loopback: the real template and handlers, on the ministack emulator."""
