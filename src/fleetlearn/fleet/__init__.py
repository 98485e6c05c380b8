"""The core: who controls which robot, who asks for help, and what that cost."""
