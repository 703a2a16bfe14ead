"""The live service: readings in by HTTP, WebSocket, line protocol and MQTT, estimates out."""
